import pytest

import vad
from tests.support.faulty_tasks import HasABug
from tests.support.scenes import clip
from vad.recipe import load_recipe


def test_a_bug_while_decoding_fails_the_run_and_condemns_no_file(shared_ray, tmp_path, monkeypatch):
    source, store = clip(tmp_path / "source/a.mp4"), tmp_path / "store"
    faulty = load_recipe().model_copy(update={"sampler": HasABug()})
    with monkeypatch.context() as patch:
        patch.setattr("vad.registry.jobs.load_recipe", lambda *_: faulty)
        with pytest.raises(Exception, match=r"(?s)Traceback.*in pick.*a slip of ours") as bug:
            vad.extract(source, store)
    assert not isinstance(bug.value, vad.VadError)
    summary = vad.extract(source, store)
    assert summary.decoded_hours and not summary.problems
