from zoneinfo import ZoneInfo

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from vad.learn.training_log import TrainingLog
from vad.store.store import Store


def test_tensorboard_reads_the_log_and_drops_the_steps_that_a_restart_repeats(tmp_path):
    log = TrainingLog(Store(str(tmp_path), ZoneInfo("UTC")), "model", "0123456789")
    for start, steps, loss in ((0, (1, 2, 3), 1.0), (1, (2,), 0.5)):
        log.start(start)
        for step in steps:
            log.add(step, {"loss": loss})
        log.flush()
    events = EventAccumulator(str(tmp_path / "models/model/logs/01234567")).Reload().Scalars("loss")
    assert [(event.step, event.value) for event in events] == [(1, 1.0), (2, 0.5)]
