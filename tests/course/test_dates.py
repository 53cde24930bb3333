"""The encoder-decoder learns to rewrite dates."""

import re

import pytest

from minirc import InputError
from minirc.course import dates


def test_the_unseen_days_never_come_up_in_training():
    seen, unseen = (
        {iso for _, iso in dates.date_examples(5000, 0, flag)} for flag in (False, True)
    )
    assert len(unseen) > 3000
    assert not seen & unseen


def test_a_spelling_names_one_day_only():
    meanings = {}
    for text, iso in dates.date_examples(20_000):
        assert meanings.setdefault(text, iso) == iso
        assert {int(iso[:4]), int(iso[8:])} <= set(map(int, re.findall(r"\d+", text)))


def test_the_module_trains_reports_and_plots(tmp_path, capsys):
    dates.main(["--steps", "2", "--plot", str(tmp_path / "alignment.png")])
    assert "exactly right: 0.00% of 2,000 unseen dates" in capsys.readouterr().out
    assert (tmp_path / "alignment.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("flags", [["--steps", "0"], ["--seed", "-1"], ["--plot", "."]])
def test_a_bad_flag_is_refused_before_training(flags, capsys):
    with pytest.raises(SystemExit, match="1"):
        dates.main(flags)
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search("must be|cannot write", err)


@pytest.mark.parametrize("text", ["3 März 2001", "$5"])
def test_a_character_that_the_model_lacks_is_refused(text):
    with pytest.raises(InputError, match="cannot read"):
        dates.translate(dates.train_dates(steps=1), [text])


@pytest.mark.slow
def test_it_learns_unseen_dates_and_looks_at_the_right_part_for_each():
    model = dates.train_dates()
    assert dates.exact_share(model, dates.date_examples(1000, unseen=True)) >= 0.97

    text = "Friday, 27 Aug 1954"
    [axes, _] = dates.alignment_figure(model, text).axes
    weights = axes.images[0].get_array()
    assert "".join(label.get_text() for label in axes.get_yticklabels()) == "1954-08-27end"
    # Idle heads rest on the weekday in some runs, so only the parts of the date are compared.
    rows = {"1954": [2, 3], "Aug": [6], "27": [8, 9]}
    columns = {part: slice(*re.search(part, text).span()) for part in rows}
    for part in rows:
        on = {other: weights[rows[part], columns[other]].sum() for other in columns}
        assert on.pop(part) > 2 * sum(on.values())
