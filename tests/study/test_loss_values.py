"""What a loss reports beside its value: its numerical error and its name."""

import pytest

from kdecore.study import Pointwise
from kdecore.study.density.losses.base import root
from kdecore.study.design.losses import as_loss


@pytest.mark.parametrize(
    ("value", "error", "power", "expected"),
    [
        (25, 16, 2, (5, 2)),  # The root lies between 3 and √41.
        (1 / 8, 7 / 64, 3, (1 / 2, 1 / 4)),
        (1, 15, 2, (1, 3)),  # An integral is not negative, so the root lies between 0 and 4.
        (0.5, 0.125, 1, (0.5, 0.125)),
    ],
)
def test_the_error_of_a_root_reaches_the_further_end_of_its_range(value, error, power, expected):
    loss, loss_error = root((value, error, False), power, scale=10)
    assert (loss / 10, loss_error / 10) == pytest.approx(expected)


@pytest.mark.parametrize("power", [1, 2, 3.5])
def test_a_pointwise_loss_is_recovered_from_its_name(power):
    loss = Pointwise(0.25, power=power)
    assert as_loss(str(loss)).power == power
