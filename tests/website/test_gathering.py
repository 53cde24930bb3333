"""What goes into the site. None of this needs Sphinx, npm or a network."""

import json
import re
from types import SimpleNamespace

import nbformat
import pytest

from minirc import InputError, nn
from website import ROOT, downloads, pages, repository
from website.__main__ import listen, main
from website.coding import Exercises
from website.lessons import _with_alt_text, blank, lessons
from website.reference import as_markdown
from website.repository import Repository, find_repository

OWN_EXERCISE = '''"""Triple it </script>."""
def triple(x):
    # BEGIN SOLUTION
    threefold = 3 * x
    return threefold
    # END SOLUTION
# BEGIN CASES
from minirc.course.exercises import part, values
PARTS = [part("in the open", 1, values("triple", 2))]
PARTS += [part("in secret", 1, values("triple", 123456), hidden=True)]
'''
PYTHON = SimpleNamespace(worker=lambda module: {})


def gathered(**options):
    files = pages.gather(pages.Options(**options), PYTHON, "minirc.whl")
    return {name: content.decode(errors="replace") for name, content in files.items()}


@pytest.fixture(scope="module")
def files():
    return gathered(repository=Repository("owner/course", "spring"))


@pytest.fixture(scope="module")
def for_instructors():
    return gathered(instructor=True)


def test_the_sidebar_has_every_lesson_and_every_page_of_the_manual(files):
    listed = files["README.md"].split("```{toctree}", 1)[1].splitlines()
    for pattern in ("docs/*.md", "tutorials/*.ipynb", "tutorials/guide/*.md"):
        for path in ROOT.glob(pattern):
            assert listed.count(name := path.relative_to(ROOT).as_posix()) == 1, name
            assert name in files


def test_a_lesson_links_to_colab_only_if_the_repository_is_known(files, for_instructors):
    name = lessons()[0].relative_to(ROOT).as_posix()
    assert f"research.google.com/github/owner/course/blob/spring/{name})" in files[name]
    assert "google" not in for_instructors[name]
    assert "upload it there" in for_instructors[name]


def test_only_the_instructors_site_has_the_key(files, for_instructors):
    guide = "\n".join(page.read_text("utf-8") for page in ROOT.glob("tutorials/guide/*.md"))
    answers = re.findall(r"(?m)^### \d+\. .*\n\n(1\. .{30,})", guide)
    assert len(answers) > len(lessons()) / 2
    public, private = ("\n".join(site.values()) for site in (files, for_instructors))
    for answer in [*answers, "A V on logarithmic axes"]:
        assert answer in private
        assert answer not in public
    assert "minirc exercises publish" in files["tutorials/guide/gradients.md"]


@pytest.mark.parametrize("lesson", lessons(), ids=lambda path: path.stem)
def test_every_predict_folds_an_output_and_the_blank_notebook_has_neither(lesson, files):
    cells = json.loads(files[f"tutorials/{lesson.name}"])["cells"]
    for number in (n for n, cell in enumerate(cells) if "**Predict.**" in cell["source"]):
        shows = next(cell for cell in cells[number:] if cell.get("outputs"))
        assert shows["metadata"]["tags"] == ["hide-output"]

    notebook = nbformat.reads(text := blank(lesson), as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert text.count("**Predict.**") == lesson.read_text("utf-8").count("**Predict.**")
    answers = re.findall(r"</summary>\n#\n# (.{40,})", lesson.with_suffix(".py").read_text("utf-8"))
    assert answers
    assert not [a for a in answers if any(a in cell.source for cell in notebook.cells)]


def test_a_plots_alt_text_is_its_own_labels():
    metadata = {"image/png": {"alt": 'loss against "step"'}}
    shown = _with_alt_text({"data": {"image/png": "AAAA"}, "metadata": metadata})
    assert 'alt="A plot: loss against &quot;step&quot;"' in shown["data"]["text/html"]


def test_a_courses_secret_solutions_and_hidden_parts_never_reach_the_site(tmp_path, monkeypatch):
    """Even if the instructor names the course itself, and not the students' copy."""
    (tmp_path / "course.toml").write_text('format = 1\nsecret = "7be1d24c55a9f3c0"', "utf-8")
    (tmp_path / "mine.py").write_text(OWN_EXERCISE, "utf-8")
    monkeypatch.setattr("website.__main__.build", (builds := []).append)
    assert main(["build", "--course", str(tmp_path)]) == 0
    [options] = builds
    page = Exercises(options.course, PYTHON).page([])
    assert "Your course" in page
    assert page.count("</script>") == 2
    for text in (page, options.course.as_json()):
        assert "Triple it" in text
        assert not re.search("7be1d24c55a9f3c0|threefold|in secret|123456", text)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["build", "--course", "nowhere"], "nowhere"), (["serve", "--instructor"], "leave out")],
)
def test_a_wrong_flag_is_refused_before_anything_is_built(words, message, capsys):
    assert main(words) == 1
    assert message in capsys.readouterr().err


def test_the_reference_has_every_layer_with_a_link_to_its_line(files):
    page = files["reference/minirc.nn.md"]
    assert set(re.findall(r"\{py:(?:class|function|data)\} (\w+)", page)) >= set(nn.__all__)
    entry = page.split("{py:class} GRUCell(input_size, hidden_size)\n")[1]
    file, line = re.search(r'href="\.\./(.*?)\.html#line-(\d+)', entry).groups()
    assert "GRUCell" in re.search(f'id="line-{line}".*', files[f"{file}.md"])[0]


def test_a_docstring_keeps_the_layout_of_its_equations_and_its_signs():
    text = as_markdown("Two *s, and `a*b`:\n\n    r = σ(x)\n    h' = r∘h")
    assert text == "Two \\*s\\, and `a*b`\\:\n\n```text\nr = σ(x)\nh' = r∘h\n```"


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("git@github.com:owner/course.git", "owner/course"),
        ("https://someone@github.com/owner/my.course/", "owner/my.course"),
        ("https://notgithub.com/owner/course.git", None),
        ("", None),
    ],
)
def test_the_repository_comes_from_a_flag_or_the_workflow_or_git(remote, name, monkeypatch):
    monkeypatch.setattr(repository, "_git", lambda *words: remote if "remote" in words else "mine")
    for variable in ("GITHUB_REPOSITORY", "GITHUB_REF_NAME"):
        monkeypatch.delenv(variable, raising=False)
    assert find_repository() == (name and Repository(name, "mine"))
    monkeypatch.setenv("GITHUB_REPOSITORY", "school/fork")
    monkeypatch.setenv("GITHUB_REF_NAME", "spring")
    assert find_repository() == Repository("school/fork", "spring")
    assert find_repository("a/b", "c") == Repository("a/b", "c")
    with pytest.raises(InputError, match="OWNER/NAME"):
        find_repository("https://github.com/a/b")


def test_without_npm_the_message_says_what_to_install_and_nothing_is_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "CACHE", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    for _ in range(2):
        with pytest.raises(InputError, match=r"npm is not on PATH.*install Node\.js"):
            downloads.from_npm(downloads.MATHJAX)


def test_it_listens_on_loopback_and_a_port_in_use_gets_a_clear_error(capsys):
    with listen(0) as taken:
        assert taken.server_address[0] == "127.0.0.1"
        assert main(["--port", str(taken.server_port)]) == 1
    assert "choose another with --port" in capsys.readouterr().err
