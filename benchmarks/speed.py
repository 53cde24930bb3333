"""Rerun every table of speed and memory on a CPU that the docs have, one after the other.

It needs the `peer`, `hub` and `browser` extras, a `chromium` on PATH, and `./run site build`.
"""

import argparse
import subprocess
import sys

from benchmarks.measuring import machine

TABLES = {  # each one's page in docs/, and the arguments of `python -m`
    "readers": ("benchmarks.md", "benchmarks {dev} --glove {glove}"),
    "twins": ("benchmarks.md", "benchmarks.twins {dev} --rounds 3"),
    "language": ("language-models.md", "benchmarks.language"),
    "corpus": ("language-models.md", "benchmarks.corpus"),
    "fine-tuning": ("fine-tuning.md", "benchmarks.fine_tuning {train}"),
    "variants": ("variants.md", "benchmarks.variants"),
    "workers": ("training.md", "benchmarks.workers {dev} --glove {glove}"),
    "commands": ("data.md", "benchmarks.commands {dev}"),
    "lab": ("lab.md and docs/explaining.md", "benchmarks.lab"),
    "grading": ("grading.md", "benchmarks.grading"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--train", required=True, metavar="FILE", help="SQuAD's training set")
    parser.add_argument("--dev", required=True, metavar="FILE", help="SQuAD's dev set")
    parser.add_argument("--glove", required=True, metavar="FILE")
    parser.add_argument("--only", nargs="+", choices=list(TABLES), default=list(TABLES))
    args, failed = parser.parse_args(), []
    print(machine())
    for name in args.only:
        page, command = TABLES[name]
        print(f"\n## {name}, for docs/{page}\n", flush=True)
        words = [word.format(**vars(args)) for word in command.split()]
        if subprocess.run([sys.executable, "-m", *words], check=False).returncode:
            failed.append(name)
    if failed:
        raise SystemExit(f"these did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
