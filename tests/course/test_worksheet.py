"""`minirc walkthrough --worksheet`: a student who has only the sheet arrives at the key."""

import re
from dataclasses import replace

import numpy as np
import pytest

from minirc.cli import main
from minirc.course.walkthrough.worksheet import TOLERANCE, Worksheet

WORDS = ["a", "b", "c", "d", "e", "f"]
ASKED = [2, 3, 5]


def tables(page):
    """For each printed page, {a table's name: {a row's label: its cells}}."""
    for article in page.split("<article>")[1:]:
        found = {}
        for table in re.findall("<table.*?</table>", article):
            rows = [re.findall("<(?:td|bdi)>(.*?)</", row) for row in table.split("<tr>")[1:]]
            found[rows[0][0]] = {label: cells for label, *cells in rows[1:]}
        yield found


def numbers(table):
    return np.array([[cell.replace("✕", "nan") for cell in row] for row in table.values()], float)


def by_hand(given, causal):
    """Only sums and products of what is printed, rounded to two decimals."""
    x, w_q, w_k, w_v = (numbers(given[name]) for name in ("X", "W_Q", "W_K", "W_V"))
    q, k, v = x[ASKED] @ w_q, x @ w_k, x @ w_v
    hidden = causal & (np.arange(6) > np.array(ASKED)[:, None])
    column = (q @ k.T / 2).astype(int) + 2
    table = dict(zip(given["s ="], numbers(given["s ="]), strict=True))
    sums = (table["exp(s)"][column] * ~hidden).sum(axis=1, keepdims=True)
    a = np.array([table[f"÷ {sums[i, 0]:.2f}"][column[i]] for i in range(3)]) * ~hidden
    forward = {"Q": q, "K": k, "V": v, "S": np.where(hidden, np.nan, q @ k.T / 2)}
    forward |= {"Σ exp(S)": sums, "A": a, "O": a @ v}
    do, a = np.array([[1, -1]]), a[2:]
    c = a @ (da := do @ v.T).T
    ds = (a * (da - c)).round(2)
    backward = {"dO": do, "dA": da, "dV": a.T @ do, "c": c, "dS": ds}
    return forward, backward | {"dQ": ds @ k / 2, "dK": ds.T @ q[2:] / 2}


@pytest.mark.parametrize("causal", [False, True])
def test_working_the_sheet_by_hand_gives_the_key(causal):
    versions = set()
    for seed in range(40):
        sheet = Worksheet(WORDS, seed, 2, causal, backward=True)
        *given, _ = tables(sheet.as_page())
        (first, backward), (second, _) = (by_hand(head, causal) for head in given)
        second["[O₁ O₂]"] = np.hstack([first["O"], second["O"]])
        keys = tables(replace(sheet, is_key=True).as_page())
        for worked, key in zip((first, second, backward), keys, strict=True):
            assert worked.keys() == key.keys() - {"X", "W_Q", "W_K", "W_V", "s ="}
            for name, values in worked.items():
                np.testing.assert_allclose(
                    values, numbers(key[name]), 0, TOLERANCE + 1e-9, True, name
                )
        assert [len(set(row[~np.isnan(row)])) for row in first["S"]] == [3, 3, 3]
        assert abs(backward["dS"]).max() > TOLERANCE  # or a row of zeros would be accepted
        versions.add(first["O"].round(1).tobytes())
    assert len(versions) == 40


def test_the_command_writes_a_sheet_without_answers_and_its_key(tmp_path):
    flags = ["--sentence", "<b>a b c d e f", "--backward"]
    assert main(["walkthrough", "--worksheet", str(tmp_path / "exam.html"), *flags]) == 0
    sheet, key = ((tmp_path / name).read_text("utf-8") for name in ("exam.html", "exam-key.html"))
    cells = [
        re.findall("<td>(.*?)</td>", "".join(re.findall('"blank">.*?</table>', page)))
        for page in (sheet, key)
    ]
    assert len(cells[0]) == len(cells[1]) > 100
    assert not any(cells[0])
    assert all(cells[1])
    assert "0 &lt;b&gt;a" in sheet


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--worksheet sheet.pdf", "saves it as a PDF"),
        ("--worksheet sheet.html --heads 4", "one head or two"),
        ("--worksheet sheet.html --dim 16", "leave out --dim"),
        ("--worksheet sheet.html --sentence hello", "6 words, and this has 1"),
        ("--causal", "add --worksheet"),
    ],
)
def test_a_mistake_writes_nothing(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["walkthrough", *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
