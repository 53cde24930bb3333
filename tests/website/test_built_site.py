"""The site that `./run site build` made, served under a sub-path and opened in Chromium."""

import re
import subprocess
import sys
from functools import cache
from html import unescape
from http.client import HTTPConnection
from urllib.parse import unquote, urldefrag

import pytest

from minirc import InputError
from website import ROOT, SITE
from website.building import run_sphinx
from website.pages import lessons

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
        assert len(widths) == lesson.read_text("utf-8").count("image/png"), lesson.name
        assert min(widths) > 0
        prose = "".join(tab.each("article p", "[...e.childNodes].map((n) => n.nodeValue).join('')"))
        assert "$" not in prose, lesson.name
        assert tab.js("document.documentElement.scrollWidth") <= 390, lesson.name


def test_a_lesson_has_folded_answers_and_its_notebook(tab):
    lesson = lessons()[2]
    tab.open(tab.site).page.click(f"nav a[href$='{lesson.stem}.html']")
    tab.page.wait_for_selector(formula := "details mjx-container", state="attached")
    assert not tab.visible(formula)
    tab.page.click("details:has(mjx-container) summary")
    assert tab.visible(formula)
    with tab.page.expect_download() as started:
        tab.page.click("text=Download the notebook")
    assert started.value.path().read_bytes() == lesson.read_bytes()


def test_search_finds_a_lesson_the_glossary_and_the_reference(tab):
    tab.open(f"{tab.site}docs/lab.html").page.click(".search-button-field >> visible=true")
    tab.page.keyboard.type("BiDAF\n")
    tab.page.wait_for_url("**/search.html?q=BiDAF")
    tab.until("$('.search-summary')?.textContent.includes('found')")
    found = " ".join(tab.each("ul.search a", "e.href"))
    for page in ("_bidaf.html", "docs/glossary.html", "minirc.nn.html#minirc.nn.BiDAF"):
        assert page in found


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
