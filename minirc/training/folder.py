"""A run's folder: the names of its files, and who may write there."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minirc.errors import InputError
from minirc.files.writing import check_writable, locked
from minirc.models.checkpoints import BEST, LATEST, Checkpoint

CONFIG, METRICS, CURVE = "config.json", "metrics.jsonl", "learning-curve.png"
LOCK = ".lock"


@contextmanager
def claimed(folder: Path, resume: bool) -> Iterator[None]:
    """Keep `folder` for one run, new or resumed, and refuse every other until this one ends."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; --out takes a folder")
    check_writable(folder / LOCK)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    busy = f"another run is training in {folder}; wait for it or stop it, or choose another --out"
    try:
        with locked(folder / LOCK, busy):
            if resume and not (folder / LATEST).is_file():
                raise InputError(f"{folder} has no {LATEST} to resume from; start without --resume")
            if not resume and holds_training(folder):
                raise InputError(
                    f"{folder} already holds a run; continue it with --resume, "
                    "or choose another --out"
                )
            with suppress(OSError):  # what a kill left half written
                for name in (LATEST, BEST, CONFIG, METRICS, CURVE):
                    for partial in folder.glob(f"{name}*.partial"):
                        partial.unlink()
            yield
    finally:
        with suppress(OSError):  # only an empty folder goes, after a mistyped flag, say
            for path in created:
                path.rmdir()


def holds_training(folder: Path) -> bool:
    """Would a new run here destroy anything? Not if the old one was last saved at step 0."""
    if not (folder / BEST).exists():
        with suppress(InputError, KeyError):
            return Checkpoint.load(folder / LATEST, arrays=False).training["steps"] != 0
    return any((folder / name).exists() for name in (LATEST, BEST, CONFIG, METRICS))


@contextmanager
def explaining_memory(folder: Path, smaller: str) -> Iterator[None]:
    """Add advice to a MemoryError. `smaller` names the flags that make a run need less."""
    try:
        yield
    except MemoryError as error:
        if holds_training(folder):
            fix = (
                "The run's last checkpoint is kept: free some memory and use --resume, "
                f"or start in another --out with a smaller {smaller}"
            )
        else:
            fix = f"Try again with a smaller {smaller}"
            for name in (CONFIG, METRICS, LATEST):  # or --model would answer with random weights
                (folder / name).unlink(missing_ok=True)
        raise MemoryError(f"{str(error) or 'An allocation failed'}. {fix}") from error
