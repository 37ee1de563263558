"""Which videos are scored, by which stages, and after what history."""

from vad.scan import score_planner

HOUR = 3600.0


def ids(videos):
    return [video.video_id for video in videos]


def test_a_video_is_scored_once_its_inputs_are_stored_and_then_left_alone(planning):
    record = planning.finish_chunks(planning.add(length_s=480), [0])
    assert not planning.scores.is_ready(record)
    planning.finish_chunks(record)
    assert planning.scores.is_ready(record) and planning.scores.needs_scoring(record)
    planning.finish_scoring(record)
    assert not planning.scores.needs_scoring(record) and not planning.scores.outdated()
    assert planning.scores.needs_scoring(record, rescore=True)


def test_a_scoring_that_was_cut_off_is_redone_whole(planning):
    planning.committer.announce_scoring(record := planning.scanned())
    assert planning.scores.needs_scoring(record) and not planning.scores.reusable_keys(record)


def test_another_sensitivity_reuses_the_step_scores_and_other_prompts_do_not(planning):
    earlier, record = planning.scanned(0), planning.scanned(HOUR)
    planning.use("sensitivity=0.7")
    assert planning.scores.needs_scoring(record)
    reused = planning.scores.reusable_keys(record)
    assert planning.tables(reused) == ["step_scores"]
    (task,) = planning.scores.tasks({record.video_id: planning.scores.keys - reused})
    assert ids(task.videos) == ids([record])

    planning.use("detector.prompts.normal=[calm]")
    assert not planning.scores.reusable_keys(record)
    (task,) = planning.scores.tasks({record.video_id: planning.scores.keys})
    assert ids(task.videos) == ids([earlier, record])


def test_late_footage_outdates_what_follows_it_within_the_history_at_its_camera(planning):
    planning.use("detector.history_hours=0.1")  # A file and a half.
    _, *after = [planning.scanned(hour * HOUR) for hour in (0, 2, 3, 4)]
    planning.scanned(2 * HOUR, camera="yard")
    planning.scanned(1 * HOUR)
    assert planning.scores.outdated() == set(ids(after[:2]))


def test_a_file_that_follows_on_outdates_the_one_before(planning):
    first = planning.scanned(0)
    planning.scanned(HOUR)
    assert not planning.scores.outdated()
    planning.finish_chunks(planning.add(240))
    assert planning.scores.scored_before_next_file(planning.ledger) == {first.video_id}


def test_a_video_has_the_same_history_whichever_others_are_due(planning, monkeypatch):
    monkeypatch.setattr(score_planner, "BLOCK_VIDEOS", 3)
    planning.use("detector.history_hours=0.1")
    every = ids(planning.finish_chunks(planning.add(hour * HOUR)) for hour in range(8))

    def history(video_id, due):
        tasks = planning.scores.tasks(dict.fromkeys(due, planning.scores.keys))
        (shown,) = (ids(task.videos) for task in tasks if video_id in task.due)
        return shown[: shown.index(video_id)]

    assert history(every[7], every) == every[4:7]
    assert all(history(video_id, [video_id]) == history(video_id, every) for video_id in every)
