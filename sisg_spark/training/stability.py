"""Telling that a round has gone wrong, and merging it again if that is enough."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

from sisg_spark.training.checkpoint import Checkpoint, State
from sisg_spark.training.jobs import Jobs
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.trainer import Attempt, Merged, Trained, Trainer

log = logging.getLogger(__name__)
_MAX_NORM = 1e3  # healthy rows are shorter than 20
_OVERSHOOT = 1.1  # a held-out loss this many times the last is merged again with more damping
_BLOW_UP = 1.5  # a loss this many times the last, or that of untrained weights, has diverged
_LEAST_LOSS = 0.1  # of that of untrained weights. A lower loss may double by chance.
_DAMPING_STEP = 4.0
_MAX_DAMPING = 64.0


class BlowUpError(Exception):
    """No merge can save this attempt at a round. The message is the sign of that."""


class Outcome(NamedTuple):
    merged: Merged
    held_out_loss: float | None
    damping: float
    stages: list[list[Metrics]]  # of every merge that was tried


def check_loss(loss: float | None, before: float) -> None:
    if loss is not None and not loss < _BLOW_UP * before:
        raise BlowUpError(f"the loss rose from {before:.2f} to {loss:.3g}")


def merge_safely(
    trainer: Trainer,
    jobs: Jobs,
    checkpoint: Checkpoint,
    attempt: Attempt,
    results: list[Trained],
    discard: Callable[[State], None],
) -> Outcome:
    """Merge; and while that raises the loss, merge the same deltas nearer to their mean."""
    last_loss, damping = trainer.untrained_loss, 1.0
    if checkpoint.rounds:
        previous = checkpoint.rounds[-1]
        last_loss = previous.held_out_loss or trainer.untrained_loss
        last_loss = max(last_loss, _LEAST_LOSS * trainer.untrained_loss)
        damping = max(previous.damping / math.sqrt(2), 1.0)  # it fades over the next rounds

    weights, deltas = checkpoint.weights, [result.deltas for result in results]
    stages: list[list[Metrics]] = []
    while True:
        merged = trainer.merge(jobs, weights, attempt, deltas, damping)
        loss, measuring = trainer.measure(jobs, weights._replace(state=merged.state), attempt)
        stages += [*merged.stages, [measuring]]
        is_ok = merged.norm < _MAX_NORM and (loss or 0) < _OVERSHOOT * last_loss
        if is_ok or merged.is_mean:
            break
        discard(merged.state)  # Or each try would add a copy of the weights to the work folder.
        # Weights next to zero show no curvature, so damping has nothing to multiply.
        damping = damping * _DAMPING_STEP if damping < _MAX_DAMPING else math.inf
        log.info(f"Round {attempt.number + 1} overshot. Merging it again with more damping.")

    if not merged.norm < _MAX_NORM:
        raise BlowUpError(f"the rows' length reached {merged.norm:.3g}")
    check_loss(loss, min(last_loss, trainer.untrained_loss))
    if not is_ok:
        log.warning(
            f"Round {attempt.number + 1} raised the held-out loss from {last_loss:.2f} to "
            f"{loss:.2f}. Fewer --epochs or a lower --lr may give a better model."
        )
    # One plain mean must not hold the later rounds back.
    return Outcome(merged, loss, 1.0 if damping == math.inf else damping, stages)
