"""Objectives: what each signal is worth to the sender. The letters are those of `sender_batch`."""

import abc
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.errors import InputError
from jaxmsg.core.parts import Part
from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import Layout, SignalingGame
from jaxmsg.learning.channels import dru_word, dru_word_log_probabilities
from jaxmsg.learning.distributions import log_softmax
from jaxmsg.methods.signaling.gradient import signal_values
from jaxmsg.methods.signaling.rollout import ReceiverTrajectory
from jaxmsg.methods.signaling.sender_batch import SenderBatch


class Objective(Part, abc.ABC):
    """By default the sender has a logit for each signal, and a critic W(s, a) of its return."""

    # Whether each signal stands for an action, as in the program that `solve` solves.
    recommends: ClassVar[bool] = False
    # Whether a signal's worth is that of the receiver's real answer, which an estimator may differentiate.
    through_receiver: ClassVar[bool] = False
    # Whether it follows the loss of the receiver's critic, which must then have no memory.
    follows_receiver_loss: ClassVar[bool] = False

    @abc.abstractmethod
    def values(self, batch: SenderBatch, critic: Array) -> Array:
        """Each signal's worth [H, R, M], from the outputs of the sender's critic, of `critic_shape`."""

    def check_layout(self, layout: Layout) -> None:
        """Raise InputError if this sender cannot play a game of these sizes."""

    # How the network's outputs become signals.

    def signal_count(self, layout: Layout) -> int:
        return layout.signals

    def output_count(self, layout: Layout) -> int:
        return self.signal_count(layout)

    def log_scheme(self, outputs: Array) -> Array:
        """Log Pr(signal) [R, M] in training."""
        return log_softmax(outputs)

    def scheme(self, outputs: Array, *, training: bool) -> Array:
        return jax.nn.softmax(outputs)

    # The sender's critic, which is a sum of terms that each depend on one choice.

    def critic_shape(self, layout: Layout) -> tuple[int, int] | None:
        """The number of terms and of choices, or None for no critic. Its outputs are [terms, R, choices]."""
        return layout.receivers, layout.actions

    def critic_choices(self, batch: SenderBatch) -> Array:
        """[terms, T, E]"""
        return batch.steps.receivers.actions

    # How the sender expects to be answered.

    def responses(self, batch: SenderBatch) -> Array:
        """[K, O, M, A]"""
        return batch.responses

    def answered(self, batch: SenderBatch, action_values: Array) -> Array:
        """The worth [K, R, M] of each signal, from that [K, R, A] of each receiver's actions."""
        return vmap_leading(signal_values, self.responses(batch), batch.observations, action_values)


class Signaling(Objective, name="signaling"):
    """U(s, m) = sum_a pi(a | o, m) W(s, a), through the receiver's present policy."""

    through_receiver: ClassVar[bool] = True

    def values(self, batch: SenderBatch, critic: Array) -> Array:
        return batch.by_head(self.answered(batch, critic))


class PolicyGradient(Objective, name="policy-gradient"):
    """U(s, m) = Q(s, m): the signal is an ordinary action, and the receiver a part of the environment."""

    def values(self, batch: SenderBatch, critic: Array) -> Array:
        return critic

    def critic_shape(self, layout: Layout) -> tuple[int, int]:
        return layout.heads, layout.signals

    def critic_choices(self, batch: SenderBatch) -> Array:
        return batch.steps.receivers.signals[: len(batch.scheme)]


class Direct(Objective, name="direct"):
    """U(s, a) = W(s, a): signals recommend actions, and are valued as if obeyed.

    A public recommendation names every receiver's action.
    """

    recommends: ClassVar[bool] = True

    def values(self, batch: SenderBatch, critic: Array) -> Array:
        return batch.by_head(self.answered(batch, critic))

    def check_layout(self, layout: Layout) -> None:
        _require_a_signal_for_each_action(self, layout)

    def signal_count(self, layout: Layout) -> int:
        return layout.actions ** (layout.receivers // layout.heads)

    def obeyed(self, layout: Layout) -> Array:
        """The responses [K, O, M, A] of receivers that do as they are told."""
        signals, digits = np.arange(self.signal_count(layout)), np.arange(layout.receivers) * layout.public
        recommended = jax.nn.one_hot(
            signals // layout.actions ** digits[:, None, None] % layout.actions, layout.actions
        )
        return jnp.broadcast_to(recommended, (layout.receivers, layout.observations, *recommended.shape[2:]))

    def responses(self, batch: SenderBatch) -> Array:
        return self.obeyed(batch.receivers.layout)

    def answered(self, batch: SenderBatch, action_values: Array) -> Array:
        same = batch.scheme.shape[-1] == action_values.shape[-1]
        return action_values if same else super().answered(batch, action_values)


class Dial(Objective, name="dial"):
    """U(s, m) = -E[(Q(o, m, a) - y)^2 / 2 | s]: minus the receiver's critic loss, had m been sent.

    The signal is the bits of a DRU, whose noise is summed over exactly. The sender ignores its own reward.
    """

    follows_receiver_loss: ClassVar[bool] = True
    noise: float = setting(2.0, "standard deviation of the noise in the channel", gt=0)

    def values(self, batch: SenderBatch, critic: Array) -> Array:
        def fit(steps: ReceiverTrajectory, observations: Array, estimates: Array, targets: Array) -> Array:
            table, actions = batch.table, estimates.shape[-1]
            shares = steps.weights / jnp.maximum(table.total(steps.weights), 1e-30)[table.of_sample]
            taken, wanted = (table.total_by(steps.actions, actions, x) for x in (shares, shares * targets))
            # The squared target, which no signal changes, is left out.
            return signal_values(estimates, observations, wanted) - signal_values(
                estimates**2 / 2, observations, taken
            )

        return batch.by_head(
            vmap_leading(fit, batch.steps.receivers, batch.observations, *batch.receivers.critic_fit())
        )

    def signal_count(self, layout: Layout) -> int:
        return 2 ** self.output_count(layout)

    def output_count(self, layout: Layout) -> int:
        return layout.signals.bit_length() - 1

    def log_scheme(self, outputs: Array) -> Array:
        return dru_word_log_probabilities(outputs, self.noise)

    def scheme(self, outputs: Array, *, training: bool) -> Array:
        if training:
            return jnp.exp(self.log_scheme(outputs))
        return jax.nn.one_hot(dru_word(outputs), 2 ** outputs.shape[-1])

    def critic_shape(self, layout: Layout) -> None:
        return None


class FixedRule(Objective):
    """A sender that does not learn."""

    @abc.abstractmethod
    def signals(self, game: SignalingGame, states: Array) -> Array:
        """What is sent [H, N] in `states` [N, k]."""

    def values(self, batch: SenderBatch, critic: Array) -> Array:
        return jnp.zeros_like(batch.scheme)


class Honest(FixedRule, name="honest"):
    """Names the receiver's best immediate action."""

    def signals(self, game: SignalingGame, states: Array) -> Array:
        rewards = jax.vmap(jax.vmap(game.action_rewards, (0, None, None)), (None, None, 0))
        return rewards(states, None, jnp.arange(game.layout.heads))[1].argmax(axis=-1)

    def check_layout(self, layout: Layout) -> None:
        _require_a_signal_for_each_action(self, layout)
        if layout.view_sizes is not None or layout.heads < layout.receivers:
            raise InputError(
                "the honest sender needs to see the whole state, "
                "and to have a private signal for each receiver"
            )


class Silent(FixedRule, name="silent"):
    """Always sends signal 0."""

    def signals(self, game: SignalingGame, states: Array) -> Array:
        return jnp.zeros((game.layout.heads, len(states)), int)


def _require_a_signal_for_each_action(objective: Objective, layout: Layout) -> None:
    if layout.signals < layout.actions:
        raise InputError(
            f"the {objective.name} sender needs {layout.actions} signals; the game has {layout.signals}"
        )
