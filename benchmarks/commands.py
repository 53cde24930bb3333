"""Time whole commands from a cold start, on small and large inputs, with their peak memory."""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SENTENCE = "The old ferry leaves Lisbon for Almada at noon. "  # ten tokens


def measured(*arguments: object, status: int = 0) -> str:
    """Two cells of the table: the seconds and the megabytes that `minirc ARGUMENTS` takes."""
    command = [sys.executable, "-m", "minirc", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ended, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{time.perf_counter() - start:.1f} s | {usage.ru_maxrss * unit / 1e6:.0f} MB"


def main(dev: str, folder: Path) -> None:
    print("| Command | Input | Time | Memory |\n| --- | --- | ---: | ---: |")
    passage, answers, huge = (
        folder / "passage.txt",
        folder / "answers.json",
        folder / "huge.json.gz",
    )
    for tokens in (10, 4000, 40_000):
        passage.write_text(SENTENCE * (tokens // 10), encoding="utf-8")
        cells = measured("ask", "--context-file", passage, "--question", "When does it leave?")
        print(f"| `minirc ask` | A passage of {tokens:,} tokens | {cells} |")
    print(f"| `minirc predict` | SQuAD's dev set | {measured('predict', dev, '--out', answers)} |")
    print(f"| `minirc evaluate` | The same | {measured('evaluate', dev, answers)} |")

    huge.write_bytes(gzip.compress(b" " * 10**7) * 200)
    cells = measured("evaluate", huge, answers, status=1)
    print(f"| `minirc evaluate` | A gzip that unpacks to 2 GB, which is refused | {cells} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("dev", metavar="FILE", help="SQuAD's dev set")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().dev, Path(scratch))
