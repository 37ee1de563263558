"""Which stages run on which chunks."""

from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from vad.store.records import Pruning

STAGES = "tests.support.own_stages"
BOTH = ["frames", "features"]


def test_a_new_video_needs_every_stage_on_every_chunk(planning):
    record = planning.add(length_s=500)
    assert planning.chunks.needs_decoding(record) and not planning.chunks.stored_video(record)
    assert planning.due(record) == {0: BOTH, 1: BOTH, 2: BOTH}
    assert [task.expected_s for task in planning.chunks.tasks([record])] == [240, 240, 20]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.sets(st.integers(0, 5)), st.sets(st.integers(0, 5)))
def test_a_rerun_plans_just_what_was_not_committed(planning, decoded, embedded):
    planning.use(only_decodes=True)
    record = planning.finish_chunks(planning.add(length_s=6 * 240), decoded)
    planning.use()
    planning.finish_chunks(record, embedded)
    left = {index: ["features"] if index in decoded else BOTH for index in set(range(6)) - embedded}
    assert planning.due(record) == left
    assert planning.chunks.has_scoring_inputs(record) == (not left)


def test_another_encoder_decodes_nothing_and_another_sampler_starts_afresh(planning):
    record = planning.finish_chunks(planning.add())
    planning.use("encoder.precision=float32")
    assert planning.due(record) == {0: ["features"]} and not planning.chunks.needs_decoding(record)
    planning.use("sampler.window_s=4")
    assert planning.chunks.needs_decoding(record) and planning.chunks.needs_cut_points(record)
    planning.use()
    assert planning.due(record) == {}


def test_a_stage_that_needs_the_source_is_not_planned_without_it(planning):
    record = planning.finish_chunks(planning.add())
    stages = f"stages=[{STAGES}:Corners, {STAGES}:Brightness]"
    planning.use(stages, has_source=False)
    assert planning.due(record) == {0: ["brightness"]}
    assert planning.chunks.has_scoring_inputs(record) and not planning.chunks.is_decoded(record)
    planning.use(stages)
    assert planning.due(record) == {0: ["corners", "brightness"]}


def test_a_chunk_whose_frames_are_gone_is_decoded_again(planning):
    planning.use(only_decodes=True)
    record = planning.finish_chunks(planning.add(length_s=480))
    planning.use()
    first, _ = planning.chunks.tasks([record])
    planning.committer.commit(replace(first, failure="gone", lost_key=planning.job.keys["frames"]))
    assert planning.due(record) == {0: BOTH, 1: ["features"]} and record.postponed == "gone"


def test_still_frames_are_thinned_only_among_many_short_clips(planning):
    def thinned(count, camera):
        records = [planning.add(100.0 * number, 10, camera) for number in range(count)]
        return sum(task.may_skip_still_frames for task in planning.chunks.tasks(records))

    assert thinned(11, "few") == 0 and 40 <= thinned(60, "many") < 60


def test_a_detector_that_needs_every_frame_has_a_thinned_chunk_embedded_again(planning):
    record = planning.finish_chunks(planning.add(), count=1)
    assert planning.due(record) == {}
    planning.use(recipe="probe")
    assert planning.due(record) == {0: ["features"]}


def test_pruned_and_unreadable_videos_get_no_work(planning):
    pruned, unreadable = planning.finish_chunks(planning.add()), planning.add(1000)
    pruned.pruned, unreadable.refusal = Pruning("pictures", []), "it is empty"
    assert planning.chunks.has_scoring_inputs(pruned)
    planning.use("encoder.precision=float32")
    for record in (pruned, unreadable):
        assert not (
            planning.chunks.needs_decoding(record) or planning.chunks.needs_processing(record)
        )
        assert not planning.chunks.stored_video(record)
