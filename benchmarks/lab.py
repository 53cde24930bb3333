"""How long the lab and the saved page keep you waiting, in headless Chromium.

It starts `minirc lab` with each model, gives it a text of 100 tokens, and presses the page's own
buttons. A time runs from the click to the end of the first frame that shows the result and the map.
It needs the `lab`, `hub` and `browser` extras, and a `chromium` on PATH. The case `site` does the
same in the site's lab, which `./run site build` has to build first.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

from minirc.lab.bench import Model
from minirc.lab.reading import ReadingExperiment
from minirc.lm import LanguageModel
from minirc.models.huggingface.loading import EXAMPLE_BERT as DISTILBERT
from minirc.models.huggingface.loading import EXAMPLE_GPT as GPT2
from minirc.reader import Reader
from minirc.viz.answer_page import save_page
from website import SITE
from website.__main__ import listen

TOKENS = 100
QUESTION = "Who opened the drawer?"
STORY = (
    "The library of the old observatory stood at the top of a hill, and every evening the students "
    "climbed the long stairs with their lamps and their notebooks. One night in the winter of "
    "1921, the youngest of them, Anna Weber, opened a small drawer and found a map of the southern "
    "sky. It had been drawn by the first director, who had sailed to Chile to see the stars that "
    "never rise at home. She showed it to her teacher the next morning, and together they spent "
    "three years in checking every mark on it against the plates in the cellar. "
)
EDITS = ["[value=knock_out]", "[value=make_uniform]", "[value=sharpen]", "#cut", "#cut-everywhere"]
ROUNDS = 3  # of those five, each on another map. They add up.

# Milliseconds, from doing something to the end of the first frame in which `done` holds.
TIMED = """async () => {{
  const $ = (s) => document.querySelector(s), $$ = (s) => document.querySelectorAll(s);
  const start = performance.now();
  {action};
  while (!({done}) && !$('#message')?.textContent) await new Promise((go) => setTimeout(go, 4));
  await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  return performance.now() - start;
}}"""
DRAWN = "$('#attention').ariaBusy === 'false' && !$('.stale')"
IDLE = "!$('[aria-busy=true]')"
SWEPT = "$$('#effects td').length && $('progress').hidden"


def timed(tab: Page, action: str, done: str = DRAWN) -> float:
    milliseconds: float = tab.evaluate(TIMED.format(action=action, done=done))
    if problem := "".join(tab.locator("#message").all_text_contents()):
        raise RuntimeError(problem)
    return milliseconds


def texts_for(model: Model) -> dict[str, str]:
    """The start of the story, cut where it is 100 of this model's tokens."""
    if isinstance(model, LanguageModel):
        return {"prompt": model.decode(model.encode(STORY)[:TOKENS])}
    tokens = ReadingExperiment(model, STORY, QUESTION).tokens
    return {"passage": STORY[: tokens.ends[TOKENS - 1]], "question": QUESTION}


@contextmanager
def running_lab(source: str | None) -> Iterator[str]:
    """Gives its address."""
    command = [sys.executable, "-m", "minirc", "lab", "--port", "0"]
    command += ["--model", source] if source else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as lab:
        try:
            assert lab.stdout
            yield lab.stdout.readline().decode().strip()
        finally:
            lab.terminate()


@contextmanager
def running_site() -> Iterator[str]:
    with listen(0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/lab/"
        server.shutdown()


def time_lab(
    tab: Page, model: Model, lab: AbstractContextManager[str], sweep: bool, where: str = ""
) -> str:
    """A row of the table."""
    with lab as address:
        tab.goto(f"{address}#{urlencode({'model': model.name, **texts_for(model)})}")
        timed(tab, "", f"$('.tile') && {DRAWN}")
        first = f"{tab.evaluate('performance.now()') / 1000:.1f} s"
        timed(tab, "", IDLE)
        maps = tab.locator(".tile").count()
        swept = f"{timed(tab, '$(`#sweep`).click()', SWEPT) / 1000:.1f} s" if sweep else "not run"

        edits = []
        for number, button in enumerate(EDITS * ROUNDS):
            timed(tab, f"$$('.tile')[{number * 7 % maps}].click()", IDLE)
            listed = f"$$('#edits li').length > {number}"
            edits.append(timed(tab, f"$('{button}').click()", f"{listed} && {DRAWN}"))
            timed(tab, "", IDLE)
        assert tab.locator("#edits li").count() == len(edits)
        gradient = timed(tab, "$('#show-effect').click()", "!$$('.panel')[1].hidden")
    cells = [model.name + where, maps, first, f"{median(edits):.0f} ms", f"{max(edits):.0f} ms"]
    return "| " + " | ".join(map(str, [*cells, f"{gradient:.0f} ms", swept])) + " |"


def time_saved_page(tab: Page, reader: Reader) -> None:
    """The passage fills a window, so no page of this reader's is larger."""
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "page.html"), time.perf_counter()
        explanation = reader.explain(STORY * 4, QUESTION)
        save_page(explanation, path)
        seconds, megabytes = time.perf_counter() - started, path.stat().st_size / 1e6
        print(f"{len(explanation.words.all)} tokens and {len(explanation.maps)} maps")
        print(f"explained and saved in {seconds:.1f} s, as {megabytes:.1f} MB")

        started = time.perf_counter()
        tab.goto(f"{path.as_uri()}#gradient=true")
        timed(tab, "")
        print(f"opens in {time.perf_counter() - started:.1f} s")
        switches = [timed(tab, f"$$('.tile')[{k}].click()") for k in range(len(explanation.maps))]
        print(f"another map: median {median(switches):.0f} ms, slowest {max(switches):.0f} ms")


def main() -> None:
    sources = {"reader": None, "lm": None, "distilbert": DISTILBERT, "gpt2": GPT2}
    cases = [*sources, "site", "page"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--no-sweep", action="store_true", help='skip "Which heads matter?"')
    args = parser.parse_args()
    if "site" in args.only and not (SITE / "lab").exists():
        parser.error("the case `site` needs `./run site build` first")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        tab = browser.new_page(viewport={"width": 1280, "height": 720})
        headings = "First view | An edit, median | Slowest | Gradients | Which heads matter?"
        print(f"| Model | Maps | {headings} |\n| --- |" + " ---: |" * 6)
        for case in (case for case in sources if case in args.only):
            source, kind = sources[case], LanguageModel if case in ("lm", "gpt2") else Reader
            model = kind.load(source)
            print(time_lab(tab, model, running_lab(source), not args.no_sweep), flush=True)
        for model in (Reader.load(), LanguageModel.load()) if "site" in args.only else ():
            print(time_lab(tab, model, running_site(), not args.no_sweep, ", on the site"))
        if "page" in args.only:
            time_saved_page(tab, Reader.load(DISTILBERT))


if __name__ == "__main__":
    main()
