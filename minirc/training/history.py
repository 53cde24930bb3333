"""Reading back from a run's folder how its training went."""

import json
import logging
import math
from contextlib import suppress
from pathlib import Path

from minirc.files.writing import PathLike
from minirc.models.checkpoints import BEST, LATEST
from minirc.training.folder import CONFIG, METRICS

logger = logging.getLogger(__name__)

History = list[dict[str, float]]


def read_history(source: PathLike) -> History:
    """The rows of metrics.jsonl, given a run or one of its checkpoints. Others have none."""
    path = run_folder(source) / METRICS
    if not path.is_file():
        return []
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        if all(math.isfinite(row["seconds"] + row["loss"]) for row in rows):
            return rows
    except (OSError, ValueError, LookupError, TypeError):
        pass
    logger.warning("%s is damaged, so its curves are left out; --resume writes it anew", path)
    return []


def files_of(source: PathLike) -> dict[str, str]:
    """The files that a run's config.json names, by their flags."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        files = json.loads((run_folder(source) / CONFIG).read_bytes())["files"]
        return {role: path for role, path in files.items() if isinstance(path, str)}
    return {}


def used_as(source: PathLike, file: PathLike) -> str | None:
    """The flag, such as "--train", under which the run was given `file`, if any."""
    found = {role: Path(path) for role, path in files_of(source).items()}
    return next(
        (f"--{k}" for k, path in found.items() if path.exists() and path.samefile(file)), None
    )


def run_folder(source: PathLike) -> Path:
    path = Path(source).expanduser()
    return path.parent if path.name in (BEST, LATEST) else path
