"""A study's losses, from their names, objects and functions."""

from typing import Any

from kdecore.study.core.loss import SCALAR_LOSSES, FunctionLoss, Loss
from kdecore.study.core.problem import Problem
from kdecore.study.density import losses as density_losses
from kdecore.study.design.offer import Offer


def as_loss(loss: Any) -> Loss:
    """The `Loss` for a name, for a function of the truth and an estimate, or for a `Loss`."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str):
        name = loss.strip().lower()
        return SCALAR_LOSSES[name] if name in SCALAR_LOSSES else density_losses.resolve(loss)
    if callable(loss) and not isinstance(loss, type):
        return FunctionLoss(loss)
    raise ValueError(
        f"a loss is a name such as 'l2', an object such as Pointwise(0.0), or a function of the "
        f"truth and an estimate, not {loss!r}"
    )


def loss_at(given: Any, problem: Problem, offer: Offer) -> Loss:
    """The loss for a problem and the offer's parameters. Raise a ValueError if it cannot apply."""
    loss = as_loss(given)
    is_plain_function = loss is not given and callable(given)
    if is_plain_function:
        arguments = offer.arguments_for(given, leading=2, what=f"the loss {loss}")
        loss = FunctionLoss(given, arguments)
    problem.check(loss)
    return loss
