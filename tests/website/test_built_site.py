"""The site that `./run site build` made, served under a sub-path and opened in Chromium."""

import io
import json
import os
import re
import subprocess
import sys
import venv
from functools import cache
from html import unescape
from http.client import HTTPConnection
from urllib.parse import unquote, urldefrag

import pytest
from PIL import Image

from minirc import InputError
from tests.support.students import UNWRITTEN
from website import ROOT, SITE
from website.building import run_sphinx
from website.lessons import lessons

pytestmark = pytest.mark.site


def test_every_link_leads_to_a_file_of_the_site_and_no_page_loads_from_elsewhere():
    @cache
    def ids(page):
        return {"", *re.findall(r'\bid="(.*?)"', page.read_text("utf-8"))}

    broken, tags = [], re.compile(r'<(\w+)\b[^<>]*? (?:href|src)="(.*?)"')
    for page in {*SITE.rglob("*.html")} - {*SITE.glob("_static/*.html")}:  # the theme's templates
        for tag, link in set(tags.findall(page.read_text("utf-8"))):
            if link.startswith("data:") or (tag == "a" and link.startswith("https://")):
                continue
            path, anchor = map(unquote, urldefrag(unescape(link)))
            file = (page.parent / path.split("?")[0]).resolve() if path else page
            if not (
                file.is_relative_to(SITE) and file.is_file() and (not anchor or anchor in ids(file))
            ):
                broken.append(f"{page.relative_to(SITE)}: {link}")
    assert broken == []


def test_a_broken_link_fails_the_build(tmp_path, monkeypatch):
    monkeypatch.setenv("CI", "true")  # which asks Sphinx for colour, even in a pipe
    links = ["other.md#other", "missing.md", "other.md#missing", "../minirc/missing.py"]
    text = "\n\n".join(["# Home", *(f"[a link]({link})" for link in links)])
    (tmp_path / "README.md").write_text(text, "utf-8")
    (tmp_path / "other.md").write_text("# Other", "utf-8")
    with pytest.raises(InputError) as error:
        run_sphinx(tmp_path, tmp_path / "out")
    assert re.findall(r"(?m)^README\.md:(\d+): .*missing", str(error.value)) == ["5", "7", "9"]


def test_the_command_serves_the_site():
    command = [sys.executable, "-m", "website", "serve", "--port=0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\n", server.stdout.readline())[1]
            (connection := HTTPConnection("127.0.0.1", int(port))).request("GET", "/")
            with connection.getresponse() as response:
                assert response.read() == (SITE / "index.html").read_bytes()
        finally:
            server.terminate()


def test_every_lesson_shows_its_pictures_and_its_mathematics_on_a_phone(tab):
    tab.resize(390, 844)
    for lesson in lessons():
        tab.follow(f"{tab.site}tutorials/{lesson.stem}.html")
        tab.until("$$('.math').every((e) => e.querySelector('mjx-container svg'))")
        assert not tab.texts("[data-mjx-error], .math [fill=red]"), lesson.name
        widths = tab.each("article img", "e.naturalWidth")
        assert len(widths) == len(re.findall(r'image/png(;|": ")', lesson.read_text("utf-8")))
        assert min(widths) > 0
        prose = "".join(tab.each("article p", "[...e.childNodes].map((n) => n.nodeValue).join('')"))
        assert "$" not in prose, lesson.name
        assert tab.js("document.documentElement.scrollWidth") <= 390, lesson.name
        assert max(tab.each(".prev-next-area *", "e.getBoundingClientRect().right")) <= 390
        cut = tab.settle().each("div.math", "e.scrollWidth > e.clientWidth + 1")
        assert tab.each("div.math", "e.matches('.continues')") == cut, lesson.name
        assert not any(tab.each("div.math > *", "e.scrollWidth > e.clientWidth + 1"))
        assert all(" " in alt for alt in tab.each("article img", "e.alt")), lesson.name
        tab.until("$$('.exercise').every((e) => e.querySelector('.cm-editor'))")
        assert len(tab.texts(".exercise")) == lesson.read_text("utf-8").count("exercises.check(")


def test_on_a_phone_a_diagram_is_enlarged_and_the_contents_close(tab):
    tab.resize(390, 844)
    tab.open(f"{tab.site}tutorials/{lessons()[0].stem}.html").click("figure img")
    tab.until("$('.enlarged img').width > 2 * $('figure img').width")
    tab.press("Escape")
    tab.page.click(".secondary-toggle")
    tab.page.click("dialog[open] >> text=Exercises")
    tab.until("!$('dialog[open]') && Math.abs($('#exercises').getBoundingClientRect().top) < 200")


def test_a_predicts_answer_and_its_output_are_folded_together(tab):
    tab.open(f"{tab.site}tutorials/{lessons()[0].stem}.html")
    output = tab.page.get_by_text("50 forward passes for one gradient")
    assert not output.is_visible()
    assert "50 in all" not in tab.page.inner_text("article")
    tab.page.click("summary")
    output.wait_for(state="visible")
    assert "50 in all" in tab.page.inner_text("article")
    assert "dL/dx = 36" not in tab.page.inner_text("article")  # the next Predict's


def test_a_diagram_is_saved_as_svg_and_png(tab):
    tab.open(f"{tab.site}tutorials/{lessons()[0].stem}.html")
    assert b"sin x" in tab.download("figure a[href$=svg]")
    assert Image.open(io.BytesIO(tab.download("figure a[href$=png]"))).width > 1500


def test_a_downloaded_notebook_installs_minirc_from_the_site_and_checks_an_exercise(tab, tmp_path):
    tab.open(f"{tab.site}tutorials/{lessons()[0].stem}.html")
    whole, blank = (json.loads(tab.download("a[data-wheel]", i))["cells"] for i in (0, 1))
    assert tab.downloaded == lessons()[0].name
    assert [any(cell.get("outputs") for cell in cells) for cells in (whole, blank)] == [True, False]
    code, same = (
        ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        for cells in (whole, blank)
    )
    assert code == same
    first = next(cell for cell in code if UNWRITTEN in cell)
    cells = [*code[:2], first.replace(UNWRITTEN, "return grad * y * (1 - y)")]

    venv.create(tmp_path, with_pip=True)
    [python] = tmp_path.glob("*/python" + ".exe" * (os.name == "nt"))
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([python, "-m", "pip", "install", "--quiet", "ipython"], env=clean, check=True)
    kernel = "from IPython import InteractiveShell as Shell\n"
    kernel += f"for cell in {cells!r}: Shell.instance().run_cell(cell, True).raise_error()"
    printed = subprocess.check_output([python, "-c", kernel], cwd=tmp_path, env=clean, text=True)
    assert re.search(r"derive_sigmoid +passed", printed)
    assert any(path.endswith(".whl") for path in tab.asked)


def found(tab, words):
    tab.open(f"{tab.site}search.html?q={words}")
    tab.until("$('.search-summary')?.textContent.includes('found')")
    tab.until("$$('ul.search li').every((e) => e.children.length > 1)")
    return tab.each("ul.search a", "e.href")


def test_search_finds_a_lesson_the_glossary_and_the_reference(tab):
    tab.open(f"{tab.site}docs/lab.html").page.click(".search-button-field >> visible=true")
    tab.page.keyboard.type("BiDAF\n")
    tab.page.wait_for_url("**/search.html?q=BiDAF")
    pages = " ".join(found(tab, "BiDAF"))
    for page in ("_bidaf.html", "docs/glossary.html", "minirc.nn.html#minirc.nn.BiDAF"):
        assert page in pages


def test_search_quotes_prose_alone(tab):
    for word in ("softmax", "RoPE"):
        found(tab, word)
        snippets = " ".join(tab.texts("ul.search .context"))
        assert word in snippets
        assert not re.findall(r"\\[a-z(\[]+|System Settings|Download the notebook", snippets)


@pytest.mark.parametrize("word", ["syllabus", "Homework"])
def test_search_finds_the_guide_by_an_instructors_words(tab, word):
    guide = {f"{tab.site}tutorials/guide/{p.stem}.html" for p in ROOT.glob("tutorials/guide/*.md")}
    assert {urldefrag(url).url for url in found(tab, word)[: len(guide)]} == guide


def test_a_glossary_term_has_an_address_and_leads_to_the_reference(tab):
    tab.open(f"{tab.site}docs/glossary.html#term-layer-normalization")
    ids = tab.each("#glossary tbody tr", "e.querySelector('td a').id")
    assert len(set(ids)) == len(ids)
    tab.page.click("tr:has(:target) >> text=LayerNorm")
    tab.page.wait_for_url("**/minirc.nn.html#minirc.nn.LayerNorm")


def test_the_manual_and_the_reference_lead_to_the_source(tab):
    tab.open(f"{tab.site}docs/source.html").page.click("article >> text=graph.py")
    assert "def backpropagate" in tab.page.inner_text("article pre")
    tab.open(f"{tab.site}reference/minirc.nn.html").page.click("[id='minirc.nn.BiDAF'] + dd a")
    assert "class BiDAF" in tab.page.inner_text(":target")


def test_the_walkthrough_turns_its_pages(tab):
    tab.open(tab.site).page.click("article >> text=Open the walkthrough")
    tab.page.wait_for_url("**/walkthrough.html")
    tab.press("ArrowRight")
    tab.until("location.hash === '#part1'")
    tab.page.click(":target nav >> text=minirc")
    tab.page.wait_for_url("**/index.html")


def test_dark_carries_over_to_the_lab_and_the_walkthrough(tab):
    for mode in ("dark", "light"):
        tab.page.emulate_media(color_scheme={"dark": "light", "light": "dark"}[mode])
        tab.open(tab.site).page.click(".theme-switch-button >> visible=true")
        tab.page.click(f".theme-change-button[data-mode={mode}] >> visible=true")
        for page in ("walkthrough.html", "lab/index.html"):
            tab.open(tab.site + page)
            assert tab.js("getComputedStyle(document.documentElement).colorScheme") == mode
