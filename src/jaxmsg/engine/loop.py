"""The training loop of the runs on one device. It never calls back to the host."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.precision import full_precision, learning_precision
from jaxmsg.core.trainer import Metrics, Trainer
from jaxmsg.engine.sweep import Trainers

UPDATES_SCOPE = "updates"  # names the loop of updates in profiles and in compiled programs


class Carry(NamedTuple):
    """A run in progress. Curves have one slot for each evaluation, however many updates there are."""

    state: Any
    scores: Metrics
    training: Metrics
    finite: Array


def evaluation_marks(updates: int, evaluations: int) -> np.ndarray:
    """The numbers of updates at which a run is scored, from 0 to its last."""
    points = min(evaluations, updates)
    return np.arange(points + 1) * updates // points


# Each stage is jitted, so that all its callers share one trace.
@jax.jit
def _init(trainer: Trainer, seed: Array) -> Any:
    with full_precision():
        # A raw key is an ordinary array, which can be gathered from other hosts and saved.
        state = trainer.init(jax.random.PRNGKey(seed))
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)


@jax.jit
def _update(trainer: Trainer, state: Any) -> tuple[Any, Metrics]:
    with learning_precision():
        return trainer.update(state)


@jax.jit
def evaluate(trainer: Trainer, state: Any) -> Metrics:
    with full_precision():
        return trainer.evaluate(state)


@jax.jit
def _policies(trainer: Trainer, state: Any) -> dict[str, Array]:
    with full_precision():
        return trainer.policies(state)


def start(trainers: Trainers, seeds: Array) -> Carry:
    def one(trainer: Trainer, seed: Array) -> Carry:
        state = _init(trainer, seed)
        names = jax.eval_shape(evaluate, trainer, state), jax.eval_shape(_update, trainer, state)[1]
        scores, training = jax.tree.map(lambda _: jnp.zeros(trainer.evaluations + 1), names)
        return Carry(state, scores, training, jnp.asarray(True))

    return trainers.map(one, seeds)


def advance(trainers: Trainers, carry: Carry, marks: Array, done: Array, until: Array) -> Carry:
    """Go from `done` updates to `until`, scoring at each of `marks` on the way.

    The bounds are traced, so one program serves blocks of any length, and where the host stops
    between blocks has no effect on the result.
    """

    def towards(point: Array, carry: Carry) -> Carry:
        def update(_: Array, inner: tuple[Any, Metrics]) -> tuple[Any, Metrics]:
            state, metrics = trainers.map(_update, inner[0])
            return state, jax.tree.map(jnp.add, inner[1], metrics)

        def score(carry: Carry) -> Carry:
            scores = trainers.map(evaluate, carry.state)
            finite = carry.finite & trainers.map(_finite, carry.state, scores)
            return carry._replace(scores=write(carry.scores, scores), finite=finite)

        def write(curves: Metrics, values: Metrics) -> Metrics:
            return {name: curve.at[:, point].set(values[name]) for name, curve in curves.items()}

        first = jnp.maximum(done, marks[jnp.maximum(point - 1, 0)])
        totals = {name: curve[:, point] for name, curve in carry.training.items()}
        with jax.named_scope(UPDATES_SCOPE):
            state, totals = jax.lax.fori_loop(
                first, jnp.minimum(until, marks[point]), update, (carry.state, totals)
            )
        carry = carry._replace(state=state, training=write(carry.training, totals))
        return jax.lax.cond(marks[point] <= until, score, lambda carry: carry, carry)

    first_point = jnp.where(done == 0, 0, jnp.sum(marks <= done))
    return jax.lax.fori_loop(first_point, jnp.sum(marks < until) + 1, towards, carry)


def finish(trainers: Trainers, carry: Carry) -> dict[str, Array]:
    return trainers.map(_policies, carry.state)


def every_stage(trainers: Trainers, seeds: Array) -> Any:
    """All that a run computes, once and with no loop."""
    state = trainers.map(_init, seeds)
    return state, *(trainers.map(stage, state) for stage in (_update, evaluate, _policies))


def _finite(trainer: Trainer, state: Any, scores: Metrics) -> Array:
    leaves = jax.tree.leaves((state, scores[trainer.reported[0]]))
    return jnp.all(jnp.array([jnp.isfinite(leaf).all() for leaf in leaves]))
