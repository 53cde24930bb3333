"""The size and speed of the page that `minirc ask --html` writes, in headless Chromium.

It takes the passage in FILE whose length is nearest to 400 tokens.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from minirc import Reader
from minirc.reader.pretrained.weights import EXAMPLE
from minirc.squad import read_questions, tokenize
from minirc.viz.answer_page import save_page

# Both give milliseconds, up to the end of the first frame that shows the result.
PAINTED = """async (start) => {
  const section = document.querySelector("#attention");
  while (section.ariaBusy === "true") await new Promise((go) => setTimeout(go));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
EACH = f"""async (elements, action) => {{
  const times = [];
  for (const element of elements) {{
    const start = performance.now();
    if (action === "click") element.click();
    else element.dispatchEvent(new PointerEvent(action));
    times.push(await ({PAINTED})(start));
  }}
  return times;
}}"""


def time_page(page: Page, path: Path) -> dict[str, list[float]]:
    loads = []
    for _ in range(5):
        page.goto(path.as_uri())
        loads.append(page.evaluate(PAINTED, 0))
    page.check("#show-effect")
    return {
        "load": loads,
        "switch map": page.locator("#picker input").evaluate_all(EACH, "click"),
        "point at a word": page.locator(".passage")
        .first.locator("span")
        .evaluate_all(EACH, "pointermove"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--model", default=EXAMPLE)
    args = parser.parse_args()
    asked = min(read_questions(args.file), key=lambda q: abs(len(tokenize(q.context)) - 400))
    reader = Reader.load(args.model)

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path, started = Path(folder, "page.html"), time.perf_counter()
        explanation = reader.explain(asked.context, asked.question)
        explained = time.perf_counter()
        save_page(explanation, path)
        print(f"explain {explained - started:.2f} s, save {time.perf_counter() - explained:.2f} s")
        weights = sum(attention.weights.size for attention in explanation.maps)
        print(
            f"{len(explanation.tokens)} tokens, {len(explanation.maps)} maps, {weights:,} weights"
        )
        print(f"{path.stat().st_size / 1e6:.2f} MB")

        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )
        for name, times in time_page(browser.new_page(), path).items():
            print(f"{name}: median {median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
