"""The sender's settings, and the scheme that its network or its fixed rule gives."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.network_parts import Inputs
from jaxmsg.methods.signaling.agent import Agent
from jaxmsg.methods.signaling.critics import split_heads
from jaxmsg.methods.signaling.estimators import Estimator, Marginal
from jaxmsg.methods.signaling.objectives import FixedRule, Objective, Signaling


class Sender(Agent):
    """The keys under `sender.`: its objective, estimator, networks and step sizes."""

    # Against moving multipliers, momentum makes the scheme circle, and a frozen scheme cannot answer them.
    learning_rate: float = 5e-3
    beta1: float = 0.0
    anneal: float = 0.8
    discount: float = setting(0.9, "discount on the sender's own future reward", ge=0, lt=1)
    objective: Objective = setting(
        Signaling(), "what each signal is worth, or the fixed rule that is followed"
    )
    estimator: Estimator = setting(Marginal(), "how that worth becomes a gradient")
    receiver_discount: float | None = setting(
        None, "discount in the sender's critic of the receiver; auto: the receiver's own", ge=0, lt=1
    )

    @property
    def learns(self) -> bool:
        return not isinstance(self.objective, FixedRule)

    def signal_count(self, game: SignalingGame) -> int:
        return self.objective.signal_count(game.layout)

    def scheme_model(self, game: SignalingGame, progress: Array | float = 0.0) -> Model:
        return self.policy(
            sender_inputs(game), game.layout.heads * self.objective.output_count(game.layout), progress
        )

    def log_scheme(self, game: SignalingGame, outputs: Array) -> Array:
        """Log Pr(signal) [H, N, signals] in training, from the network's outputs."""
        return vmap_leading(self.objective.log_scheme, split_heads(outputs, game.layout.heads))

    def scheme(self, game: SignalingGame, weights: Weights | None, states: Array, *, training: bool) -> Array:
        """Pr(signal) [H, N, signals] in states [N, k]."""
        if isinstance(self.objective, FixedRule):
            signals, shape = self.objective.signals(game, states), (game.layout.heads, len(states))
            return jax.nn.one_hot(self.objective.shaped("signals", signals, shape), self.signal_count(game))
        assert weights is not None
        outputs = self.scheme_model(game)(weights, jax.vmap(game.sender_view)(states))
        scheme = functools.partial(self.objective.scheme, training=training)
        return vmap_leading(scheme, split_heads(outputs, game.layout.heads))


def sender_inputs(game: SignalingGame) -> Inputs:
    layout = game.layout
    if (sizes := layout.sender_sizes) is None:
        state = jax.eval_shape(lambda: game.reset(jax.random.key(0)))
        return Inputs(jax.ShapeDtypeStruct(state.shape, state.dtype), None)
    example = jax.ShapeDtypeStruct((len(sizes),), jnp.int32)
    return Inputs(example, sizes, layout.grid, layout.cell_codes(sizes), layout.links)
