import pytest

import minirc
from minirc import InputError, nn


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n: nn.Sequential(nn.LoRA(nn.Linear(4, 4), 2, n)), r"0\.alpha = 4\.0, .* has 2\.0"),
        (lambda n: nn.MultiheadAttention(4, n), "heads = 4, and this model has 2"),
    ],
)
def test_weights_that_fit_but_would_mean_something_else_are_refused(make, message, tmp_path):
    minirc.save(make(4), tmp_path / "weights")
    minirc.load(make(4), tmp_path / "weights")
    with pytest.raises(InputError, match=message):
        minirc.load(make(2), tmp_path / "weights")
