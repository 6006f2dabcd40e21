"""The sender's settings, and the scheme that its network or its fixed rule gives."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.games.signaling import SignalingGame
from jaxmsg.learning.agent import Agent, Inputs
from jaxmsg.learning.channels import dru_word, dru_word_log_probabilities
from jaxmsg.learning.distributions import log_softmax
from jaxmsg.learning.models import Model, Weights
from jaxmsg.settings import redefault, setting


class Sender(Agent):
    # Against moving multipliers, momentum makes the scheme circle, and a frozen scheme cannot answer them.
    beta1: float = redefault(Agent, "beta1", 0.0)
    anneal: float = redefault(Agent, "anneal", 0.8)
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
        """How many of the game's signals this sender uses."""
        if self.objective == "dial":
            return 2 ** _bits(game)
        return game.layout.actions if self.objective == "direct" else game.layout.signals

    def signaller(self, game: SignalingGame, progress: Array | float = 0.0) -> Model:
        outputs = _bits(game) if self.objective == "dial" else self.signal_count(game)
        return self.policy(state_inputs(game), outputs, progress)

    def log_scheme(self, outputs: Array) -> Array:
        """Log Pr(signal) in training, from the network's outputs."""
        if self.objective == "dial":
            return dru_word_log_probabilities(outputs, self.noise)
        return log_softmax(outputs)

    def scheme(self, game: SignalingGame, weights: Weights | None, states: Array, *, training: bool) -> Array:
        """Pr(signal) [N, signals] in states [N, k]."""
        if weights is None:
            best = jax.vmap(game.action_rewards)(states)[1].argmax(axis=-1)
            return jax.nn.one_hot(best * (self.objective == "honest"), self.signal_count(game))
        outputs = self.signaller(game)(weights, states)
        if self.objective != "dial":
            return jax.nn.softmax(outputs)
        if not training:
            return jax.nn.one_hot(dru_word(outputs), self.signal_count(game))
        return jnp.exp(self.log_scheme(outputs))


def state_inputs(game: SignalingGame) -> Inputs:
    sizes = game.layout.state_sizes
    if sizes is not None:
        return Inputs(jax.ShapeDtypeStruct((len(sizes),), jnp.int32), sizes, game.layout.grid)
    state = jax.eval_shape(lambda: game.reset(jax.random.key(0)))
    return Inputs(jax.ShapeDtypeStruct(state.shape, state.dtype), None, None)


def _bits(game: SignalingGame) -> int:
    return game.layout.signals.bit_length() - 1
