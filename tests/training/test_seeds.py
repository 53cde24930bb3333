import numpy as np
import pytest

from minirc.training.seeds import critical_t, gap, grouped


@pytest.mark.parametrize(("freedom", "t"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042)])
def test_the_critical_values_are_those_of_the_tables(freedom, t):
    assert critical_t(freedom) == pytest.approx(t, abs=1e-3)


def test_equal_spreads_give_the_textbook_interval_and_one_seed_gives_none():
    found = gap([4, 5, 6], [1, 2, 3])
    assert (found.value, found.margin) == (3, pytest.approx(2.776 * (2 / 3) ** 0.5, abs=1e-3))
    assert gap([4], [1, 2, 3]).margin is None


@pytest.mark.parametrize(("seeds", "spread"), [(2, 1), (3, 1), (3, 4)])
def test_equal_designs_are_told_apart_about_once_in_twenty_times_or_less(seeds, spread):
    draws = np.random.default_rng(0).normal(size=(500, 2, seeds))
    gaps = [gap(spread * a, b) for a, b in draws]
    assert 0.005 < np.mean([abs(each.value) > each.margin for each in gaps]) < 0.075


def test_only_other_seeds_of_one_design_are_grouped():
    a0, a1, b1 = ({"lr": lr, "seed": seed} for lr, seed in [(1, 0), (1, 1), (2, 1)])
    assert grouped([a0, b1, {}, a1, {}, a0, a1]) == [[0, 3], [1], [2], [4], [5, 6]]
