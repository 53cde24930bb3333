import pytest
import tqdm.std

from minirc.reader import TrainSettings
from minirc.reader.trainer import ReaderTrainer
from minirc.squad.examples import Example
from minirc.training.progress import ProgressBar
from tests.support.readers import tiny_reader


def test_the_time_left_takes_no_pace_from_the_loading(monkeypatch, capsys):
    """Of a run of 100 seconds, 20 went on loading. After 30 more, 50 are left."""
    now = [0.0]
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    with ProgressBar(0.0) as bar:
        bar.advance(0.2, loss=1.0, done=32)
        now[0] = 30.0
        bar.advance(0.5, loss=1.0, done=32)
    assert "00:50 left" in capsys.readouterr().err


def test_cropped_steps_count_for_less_of_the_time():
    """80 steps on 10 of a passage's 40 tokens take as long as the last 20 steps."""
    examples = [Example(("a",) * 40, ("b",), (0, 0))]
    for length, expected in [
        ({"steps": 100}, [0, 0.25, 0.5, 1]),
        ({"minutes": 1}, [0, 0.4, 0.8, 1]),
    ]:
        settings = TrainSettings(crop=0.8, crop_length=10, **length)
        trainer = ReaderTrainer(tiny_reader(), examples, settings)
        assert [trainer.time_done(share) for share in (0, 0.4, 0.8, 1)] == pytest.approx(expected)
