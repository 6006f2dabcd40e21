"""One learning step of the sender: its critics, its multipliers and its scheme."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.games.signaling import SignalingGame
from jaxmsg.learning.critics import fit_critic
from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.policy_terms import expected_payoff
from jaxmsg.learning.returns import Units, td_targets
from jaxmsg.learning.rows import Rows
from jaxmsg.methods.signaling import estimators
from jaxmsg.methods.signaling.obedience import Obedience, Pressure, Situation, signal_values
from jaxmsg.methods.signaling.rollout import Batch
from jaxmsg.methods.signaling.sender import Sender, state_inputs


class SenderState(NamedTuple):
    """A part that the method does not use is None."""

    policy: Weights | None = None
    own_critic: Weights | None = None
    receiver_critic: Weights | None = None
    multipliers: Array | None = None


class Audience(NamedTuple):
    """What the sender may know of the receiver. XLA drops whatever its objective does not read."""

    responses: Array  # [O, signals, A]
    slopes: Array | None  # for the gumbel estimator
    estimates: Array  # the receiver's critic and its targets, for dial
    targets: Array
    discount: float
    units: Units


class _View(NamedTuple):
    """A batch as the sender sees it, by rows of states."""

    rows: Rows
    batch: Batch
    observations: Array  # [R]
    visits: Array  # [R]
    scheme: Array  # [R, signals]
    responses: Array  # [O, signals, A]
    obeyed: bool

    def by_signal(self, action_values: Array) -> Array:
        return (
            action_values if self.obeyed else signal_values(self.responses, self.observations, action_values)
        )

    def expected(self, signal_values: Array) -> Array:
        """Each sample's value [T, E] before its signal is drawn."""
        return jnp.sum(self.scheme * signal_values, axis=-1)[self.rows.index]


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
            state = state._replace(
                receiver_critic=self._receiver_critic.init(receiver_key),
                multipliers=self.obedience.init(layout.observations, self._signals, layout.actions),
            )
        return state

    def update(
        self, state: SenderState, rows: Rows, batch: Batch, audience: Audience, units: Units, key: Array
    ) -> tuple[SenderState, dict[str, Array]]:
        assert state.policy is not None
        sender, metrics = self.sender, {}
        obeyed = sender.objective == "direct"
        view = _View(
            rows,
            batch,
            jax.vmap(self.game.observation_index)(rows.inputs),
            rows.total(batch.weights),
            sender.scheme(self.game, state.policy, rows.inputs, training=True),
            jnp.broadcast_to(jnp.eye(self._signals), audience.responses.shape)
            if obeyed
            else audience.responses,
            obeyed,
        )

        bonus = price = jnp.zeros_like(view.scheme)
        receiver_critic, multipliers, own_critic = state.receiver_critic, state.multipliers, state.own_critic
        if receiver_critic is not None and multipliers is not None:
            receiver_critic, pressure = self._obey(receiver_critic, multipliers, view, audience, units)
            bonus, price, multipliers, metrics["violation"] = pressure

        sampled = None
        if own_critic is None:
            payoffs = estimators.receiver_fit(
                rows, batch, view.observations, audience.estimates, audience.targets
            )
        else:
            own_critic, metrics["sender_critic_loss"], payoffs, advantages = self._value(
                own_critic, view, price, units
            )
            sampled = self._sampled_estimator(view, advantages, audience.slopes, key)

        def loss(outputs: Array) -> Array:
            log_scheme = sender.log_scheme(outputs)
            if sampled is None:
                gain = expected_payoff(log_scheme, view.visits, payoffs + bonus)
            else:
                gain = sampled(log_scheme) + expected_payoff(log_scheme, view.visits, bonus)
            return -gain - sender.regulariser(log_scheme, view.visits, payoffs + bonus, self.progress)

        policy, _ = sender.signaller(self.game, self.progress).fit(state.policy, rows.inputs, loss)
        return SenderState(policy, own_critic, receiver_critic, multipliers), metrics

    def _obey(
        self, weights: Weights, multipliers: Array, view: _View, audience: Audience, units: Units
    ) -> tuple[Weights, Pressure]:
        """Learn W of the receiver, and weigh the constraints that it gives."""
        critic, rows, batch = self._receiver_critic, view.rows, view.batch
        situation = Situation(
            view.observations,
            view.visits,
            rows.total_by(batch.signals, self._signals, batch.weights),
            view.scheme,
            view.responses,
            critic(weights, rows.inputs),
            batch.counts.sum(),
        )
        pressure = self.obedience.press(
            multipliers, situation, (units.scale, audience.units.scale), self.progress
        )
        onward = view.expected(view.by_signal(critic.lagging(weights, rows.inputs)))
        targets = td_targets(batch.receiver_rewards, batch.ended, onward, audience.discount, audience.units)
        return fit_critic(critic, weights, rows, batch.actions, targets, batch.weights)[0], pressure

    def _value(
        self, weights: Weights, view: _View, price: Array, units: Units
    ) -> tuple[Weights, Array, Array, Array]:
        """Learn the sender's own critic. Also its loss, each signal's payoff, and the samples' advantages."""
        critic, rows, batch = self._own_critic, view.rows, view.batch
        plain = self.sender.objective == "policy-gradient"
        choices = batch.signals if plain else batch.actions
        values, lagging = critic(weights, rows.inputs), critic.lagging(weights, rows.inputs)
        payoffs, lagging = (values, lagging) if plain else (view.by_signal(values), view.by_signal(lagging))
        onward = view.expected(lagging + price)
        targets = td_targets(batch.sender_rewards, batch.ended, onward, self.sender.discount, units)
        fitted, loss = fit_critic(critic, weights, rows, choices, targets, batch.weights)
        return fitted, loss, payoffs, rows.chosen(values, choices) - view.expected(payoffs)

    def _sampled_estimator(
        self, view: _View, advantages: Array, slopes: Array | None, key: Array
    ) -> Callable[[Array], Array] | None:
        """The surrogate of `pg` or `gumbel`; None where payoffs are marginalised instead."""
        if slopes is None and self.sender.objective != "policy-gradient":
            return None

        def surrogate(log_scheme: Array) -> Array:
            samples = (log_scheme, view.rows, view.batch, advantages)
            gain = estimators.score_function(*samples)
            if slopes is not None:
                through_receiver = estimators.pathwise(*samples, slopes, key, self.sender.temperature)
                gain += self.sender.pathwise_weight * through_receiver
            return gain

        return surrogate

    @property
    def _signals(self) -> int:
        return self.sender.signal_count(self.game)

    @property
    def _own_critic(self) -> Model:
        choices = self._signals if self.sender.objective == "policy-gradient" else self.game.layout.actions
        return self.sender.critic(state_inputs(self.game), choices, self.progress)

    @property
    def _receiver_critic(self) -> Model:
        return self.sender.critic(state_inputs(self.game), self.game.layout.actions, self.progress)
