"""The sender's settings, and the scheme that its network or its fixed rule gives."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.learning.agent import Agent, Inputs
from jaxmsg.learning.channels import dru_word, dru_word_log_probabilities
from jaxmsg.learning.critics import split_heads
from jaxmsg.learning.distributions import log_softmax
from jaxmsg.learning.models import Model, Weights


class Sender(Agent):
    # Against moving multipliers, momentum makes the scheme circle, and a frozen scheme cannot answer them.
    learning_rate: float = 5e-3
    beta1: float = 0.0
    anneal: float = 0.8
    objective: Literal["signaling", "policy-gradient", "direct", "dial", "honest", "silent"] = setting(
        "signaling", "what the sender ascends, or the fixed rule that it follows"
    )
    estimator: Literal["marginal", "gumbel"] = setting("marginal", "estimator of the signaling gradient")
    temperature: float = setting(1.0, "temperature of the gumbel estimator", gt=0)
    pathwise_weight: float = setting(2.0, "weight of the gumbel estimator's term through the receiver", ge=0)
    noise: float = setting(2.0, "standard deviation of the noise in dial's channel", gt=0)
    receiver_discount: float | None = setting(
        None, "discount in the sender's critic of the receiver; auto: the receiver's own", ge=0, lt=1
    )

    @property
    def learns(self) -> bool:
        return self.objective not in ("honest", "silent")

    def signal_count(self, game: SignalingGame) -> int:
        """How many signals this sender uses. A public recommendation names every receiver's action."""
        layout = game.layout
        if self.objective == "direct":
            return layout.actions ** (layout.receivers // layout.heads)
        return 2 ** _bits(game) if self.objective == "dial" else layout.signals

    def obeyed(self, game: SignalingGame) -> Array:
        """The responses [K, O, signals, A] of receivers that do as `direct` recommends."""
        layout, signals = game.layout, np.arange(self.signal_count(game))
        digits = np.arange(layout.receivers)[:, None, None] * layout.public
        recommended = jax.nn.one_hot(signals // layout.actions**digits % layout.actions, layout.actions)
        return jnp.broadcast_to(recommended, (layout.receivers, layout.observations, *recommended.shape[2:]))

    def signaller(self, game: SignalingGame, progress: Array | float = 0.0) -> Model:
        outputs = _bits(game) if self.objective == "dial" else self.signal_count(game)
        return self.policy(view_inputs(game), game.layout.heads * outputs, progress)

    def log_scheme(self, game: SignalingGame, outputs: Array) -> Array:
        """Log Pr(signal) [H, N, signals] in training, from the network's outputs."""
        heads = split_heads(outputs, game.layout.heads)
        return vmap_leading(
            lambda x: (
                dru_word_log_probabilities(x, self.noise) if self.objective == "dial" else log_softmax(x)
            ),
            heads,
        )

    def scheme(self, game: SignalingGame, weights: Weights | None, states: Array, *, training: bool) -> Array:
        """Pr(signal) [H, N, signals] in states [N, k]."""
        heads, signals = game.layout.heads, self.signal_count(game)
        if weights is None:
            rewards = jax.vmap(jax.vmap(game.action_rewards, (0, None, None)), (None, None, 0))
            best = rewards(states, None, jnp.arange(heads))[1].argmax(axis=-1)
            return jax.nn.one_hot(best * (self.objective == "honest"), signals)
        outputs = self.signaller(game)(weights, jax.vmap(game.sender_view)(states))
        if self.objective != "dial":
            return vmap_leading(jax.nn.softmax, split_heads(outputs, heads))
        if training:
            return jnp.exp(self.log_scheme(game, outputs))
        return jax.nn.one_hot(dru_word(split_heads(outputs, heads)), signals)


def view_inputs(game: SignalingGame) -> Inputs:
    layout = game.layout
    if (sizes := layout.sender_sizes) is None:
        state = jax.eval_shape(lambda: game.reset(jax.random.key(0)))
        return Inputs(jax.ShapeDtypeStruct(state.shape, state.dtype), None)
    example = jax.ShapeDtypeStruct((len(sizes),), jnp.int32)
    return Inputs(example, sizes, layout.grid, layout.cell_codes(sizes), layout.links)


def _bits(game: SignalingGame) -> int:
    return game.layout.signals.bit_length() - 1
