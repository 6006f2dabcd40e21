"""One learning step of the sender: its critics, its multipliers and its scheme.

There are K receivers and H heads that draw a signal: one for each receiver, or one for all.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import row, vmap_leading
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.learning.critics import fit_critic, split_heads
from jaxmsg.learning.distributions import row_sums
from jaxmsg.learning.input_table import InputTable
from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.returns import RewardNormaliser, td_targets
from jaxmsg.methods.signaling import estimators
from jaxmsg.methods.signaling.obedience import Obedience, Pressure, Situation, signal_values
from jaxmsg.methods.signaling.rollout import Batch, Seat
from jaxmsg.methods.signaling.sender import Sender, view_inputs


class SenderState(NamedTuple):
    """A part that the method does not use is None."""

    policy: Weights | None = None
    own_critic: Weights | None = None
    receiver_critic: Weights | None = None
    multipliers: Array | None = None


class Audience(NamedTuple):
    """What the sender may know of the receivers. XLA drops whatever its objective does not read."""

    responses: Array  # [K, O, signals, A]
    slopes: Array | None  # for the gumbel estimator
    estimates: Array  # the receivers' critics and their targets, for dial
    targets: Array
    units: RewardNormaliser
    discount: float
    exploration: float


class _View(NamedTuple):
    """A batch as the sender sees it, by rows of states."""

    rows: InputTable
    batch: Batch
    inputs: Array  # [R, k]
    observations: Array  # [K, R]
    visits: Array  # [K, R]
    scheme: Array  # [H, R, signals]
    responses: Array  # [K, O, signals, A]
    signals_are_actions: bool

    def by_signal(self, action_values: Array) -> Array:
        """[K, R, A] -> [K, R, signals]."""
        if self.signals_are_actions:
            return action_values
        return vmap_leading(signal_values, self.responses, self.observations, action_values)

    def by_head(self, values: Array) -> Array:
        """[K, ...] -> [H, ...]: a public signal answers for every receiver."""
        return values.sum(axis=0, keepdims=True) if len(self.scheme) == 1 else values

    def expected(self, signal_values: Array) -> Array:
        """[..., R, signals] -> each sample's value [..., T, E] before its signal is drawn."""
        return vmap_leading(lambda values: values[self.rows.of_sample], row_sums(self.scheme * signal_values))

    def for_each_receiver(self, by_head: Array) -> Array:
        return jnp.broadcast_to(by_head, (len(self.visits), *by_head.shape[1:]))


class SenderLearner(NamedTuple):
    game: SignalingGame
    sender: Sender
    obedience: Obedience
    progress: Array | float

    def init(self, key: Array) -> SenderState:
        if not self.sender.learns:
            return SenderState()
        policy_key, own_key, receiver_key = jax.random.split(key, 3)
        state = SenderState(self.sender.signaller(self.game).init(policy_key))
        if self.sender.objective != "dial":
            state = state._replace(own_critic=self._own_critic.init(own_key))
        if self.obedience.form != "none":
            layout = self.game.layout
            multipliers = self.obedience.init(layout.observations, self._signals, layout.actions)
            state = state._replace(
                receiver_critic=self._receiver_critic.init(receiver_key),
                multipliers=jnp.stack([multipliers] * layout.receivers),
            )
        return state

    def update(
        self,
        state: SenderState,
        rows: InputTable,
        batch: Batch,
        audience: Audience,
        units: RewardNormaliser,
        key: Array,
    ) -> tuple[SenderState, dict[str, Array]]:
        assert state.policy is not None
        game, sender, metrics = self.game, self.sender, {}
        inputs = jax.vmap(game.sender_view)(rows.inputs)
        head = functools.partial(sender.log_scheme, game)
        policy = sender.signaller(game, self.progress).forward(state.policy, inputs, head)
        direct = sender.objective == "direct"
        view = _View(
            rows,
            batch,
            inputs,
            jax.vmap(game.observation_indices, out_axes=1)(rows.inputs),
            vmap_leading(rows.total, batch.seats.weights),
            jnp.exp(policy.outputs),
            sender.obeyed(game) if direct else audience.responses,
            direct and self._signals == game.layout.actions,
        )

        bonus, attention = jnp.zeros_like(view.scheme), jnp.ones((1, 1, 1))
        receiver_critic, multipliers, own_critic = state.receiver_critic, state.multipliers, state.own_critic
        if receiver_critic is not None and multipliers is not None:
            receiver_critic, pressure = self._obey(receiver_critic, multipliers, view, audience, units)
            bonus, multipliers = view.by_head(pressure.bonus), pressure.multipliers
            attention = jnp.minimum(view.by_head(pressure.attention), 1)
            metrics["violation"] = pressure.violation.mean()

        sampled = None
        if own_critic is None:
            fit = functools.partial(estimators.receiver_fit, rows)
            payoffs = view.by_head(
                vmap_leading(fit, batch.seats, view.observations, audience.estimates, audience.targets)
            )
        else:
            own_critic, metrics["sender_critic_loss"], payoffs, advantages = self._value(
                own_critic, view, bonus, units
            )
            if audience.slopes is not None or self._plain:
                sampled = self._sampled(policy.outputs, view, advantages, audience.slopes, key)

        if sampled is None and own_critic is not None:  # other payoffs are too noisy to magnify
            payoffs, bonus = payoffs / attention, bonus / attention

        def direction(log_scheme: Array, payoffs: Array, bonus: Array, sampled: Any) -> Array:
            terms = (log_scheme, view.visits.mean(axis=0), payoffs + bonus, self.progress)
            return (
                sender.direction(*terms) if sampled is None else sender.direction(*terms, payoffs) + sampled
            )

        ascended = policy.ascend(vmap_leading(direction, policy.outputs, payoffs, bonus, sampled))
        return SenderState(ascended, own_critic, receiver_critic, multipliers), metrics

    def _obey(
        self, weights: Weights, multipliers: Array, view: _View, audience: Audience, units: RewardNormaliser
    ) -> tuple[Weights, Pressure]:
        """Learn each receiver's W, and weigh the constraints that it gives."""
        rows, batch = view.rows, view.batch
        critic = self._receiver_critic.forward(
            weights, view.inputs, lambda x: split_heads(x, len(multipliers))
        )
        situations = Situation(
            view.observations,
            view.visits,
            vmap_leading(lambda seat: rows.total_by(seat.signals, self._signals, seat.weights), batch.seats),
            view.for_each_receiver(view.scheme),
            view.responses,
            critic.outputs,
            1 / jnp.sum(batch.seats.weights**2, axis=(1, 2)),
        )

        # The noise in every receiver's violations lands on one sender, so they share its reaction.
        obedience = self.obedience.replace(augmentation=self.obedience.augmentation / len(multipliers))

        def press(multipliers: Array, situation: Situation, theirs: RewardNormaliser) -> Pressure:
            scales = (units.scale, theirs.scale)
            return obedience.press(multipliers, situation, scales, audience.exploration, self.progress)

        def targets(seat: Seat, onward: Array, theirs: RewardNormaliser) -> Array:
            return td_targets(seat.rewards, batch.ended, onward, audience.discount, theirs)

        wanted = vmap_leading(
            targets, batch.seats, view.expected(view.by_signal(critic.target_outputs)), audience.units
        )
        fitted, _ = fit_critic(critic, rows, batch.seats.actions, wanted, batch.shares)
        return fitted, vmap_leading(press, multipliers, situations, audience.units)

    def _value(
        self, weights: Weights, view: _View, bonus: Array, units: RewardNormaliser
    ) -> tuple[Weights, Array, Array, Array]:
        """Learn the sender's own critic. Also its loss, each signal's payoff, and the samples' advantages.

        The critic is a sum with a term for each receiver's action, so its cost is linear in them.
        """
        rows, batch = view.rows, view.batch
        choices = batch.seats.signals[: len(view.scheme)] if self._plain else batch.seats.actions
        critic = self._own_critic.forward(weights, view.inputs, lambda x: split_heads(x, len(choices)))
        payoffs, target_outputs = (
            values if self._plain else view.by_head(view.by_signal(values))
            for values in (critic.outputs, critic.target_outputs)
        )
        onward = view.expected(target_outputs + bonus if self.obedience.lookahead else target_outputs).sum(
            axis=0
        )
        targets = td_targets(batch.sender_rewards, batch.ended, onward, self.sender.discount, units)
        fitted, loss = fit_critic(critic, rows, choices, targets[None], batch.shares)
        advantages = vmap_leading(rows.chosen, critic.outputs, choices).sum(axis=0) - view.expected(
            payoffs
        ).sum(axis=0)
        return fitted, loss, payoffs, advantages

    def _sampled(
        self, log_scheme: Array, view: _View, advantages: Array, slopes: Array | None, key: Array
    ) -> Array:
        """The direction [H, R, signals] of `pg`, or with `slopes`, of the gumbel estimator."""
        rows, seats, sender = view.rows, view.batch.seats, self.sender
        drawn = row(seats, slice(len(log_scheme)))
        direction = vmap_leading(
            lambda seat: estimators.score_function(rows, seat, advantages, self._signals), drawn
        )
        if slopes is None:
            return direction

        def pathwise(log_scheme: Array, seat: Seat, slopes: Array, key: Array) -> Array:
            return estimators.pathwise(log_scheme, rows, seat, advantages, slopes, key, sender.temperature)

        keys = view.for_each_receiver(jax.random.split(key, len(log_scheme)))
        through = vmap_leading(pathwise, view.for_each_receiver(log_scheme), seats, slopes, keys)
        return direction + sender.pathwise_weight * view.by_head(through)

    @property
    def _plain(self) -> bool:
        return self.sender.objective == "policy-gradient"

    @property
    def _signals(self) -> int:
        return self.sender.signal_count(self.game)

    @property
    def _own_critic(self) -> Model:
        layout = self.game.layout
        outputs = layout.heads * self._signals if self._plain else layout.receivers * layout.actions
        return self.sender.critic(view_inputs(self.game), outputs, self.progress)

    @property
    def _receiver_critic(self) -> Model:
        layout = self.game.layout
        return self.sender.critic(view_inputs(self.game), layout.receivers * layout.actions, self.progress)
