import tqdm.std

from minirc.training.progress import ProgressBar


def test_the_time_left_takes_no_pace_from_the_loading(monkeypatch, capsys):
    """Of a run of 100 seconds, 20 went on loading. After 30 more, 50 are left."""
    now = [0.0]
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    with ProgressBar(0.0) as bar:
        bar.advance(0.2, loss=1.0, done=32)
        now[0] = 30.0
        bar.advance(0.5, loss=1.0, done=32)
    assert "00:50 left" in capsys.readouterr().err
