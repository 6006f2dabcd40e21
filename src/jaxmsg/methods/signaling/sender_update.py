"""One learning step of the sender: its critics, its multipliers and its scheme."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.games.signaling import SignalingGame
from jaxmsg.learning.critics import fit_critic
from jaxmsg.learning.models import Model, Weights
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
    exploration: float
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
        return jnp.sum(self.scheme * signal_values, axis=-1)[self.rows.of_sample]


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
        policy = sender.signaller(self.game, self.progress).forward(
            state.policy, rows.inputs, sender.log_scheme
        )
        view = _View(
            rows,
            batch,
            jax.vmap(self.game.observation_index)(rows.inputs),
            rows.total(batch.weights),
            jnp.exp(policy.outputs),
            jnp.broadcast_to(jnp.eye(self._signals), audience.responses.shape)
            if obeyed
            else audience.responses,
            obeyed,
        )

        bonus = jnp.zeros_like(view.scheme)
        receiver_critic, multipliers, own_critic = state.receiver_critic, state.multipliers, state.own_critic
        if receiver_critic is not None and multipliers is not None:
            receiver_critic, pressure = self._obey(receiver_critic, multipliers, view, audience, units)
            bonus, multipliers, metrics["violation"] = pressure

        sampled: Any = None
        if own_critic is None:
            payoffs = estimators.receiver_fit(
                rows, batch, view.observations, audience.estimates, audience.targets
            )
        else:
            own_critic, metrics["sender_critic_loss"], payoffs, advantages = self._value(
                own_critic, view, bonus, units
            )
            if audience.slopes is not None or sender.objective == "policy-gradient":
                sampled = estimators.score_function(rows, batch, advantages, self._signals)
            if audience.slopes is not None:
                sampled += sender.pathwise_weight * estimators.pathwise(
                    policy.outputs, rows, batch, advantages, audience.slopes, key, sender.temperature
                )

        terms = (policy.outputs, view.visits, payoffs + bonus, self.progress)
        direction = (
            sender.direction(*terms) if sampled is None else sender.direction(*terms, payoffs) + sampled
        )
        return SenderState(policy.ascend(direction), own_critic, receiver_critic, multipliers), metrics

    def _obey(
        self, weights: Weights, multipliers: Array, view: _View, audience: Audience, units: Units
    ) -> tuple[Weights, Pressure]:
        """Learn W of the receiver, and weigh the constraints that it gives."""
        rows, batch = view.rows, view.batch
        critic = self._receiver_critic.forward(weights, rows.inputs)
        situation = Situation(
            view.observations,
            view.visits,
            rows.total_by(batch.signals, self._signals, batch.weights),
            view.scheme,
            view.responses,
            critic.outputs,
            audience.exploration / jnp.sum(batch.weights**2),
        )
        pressure = self.obedience.press(
            multipliers, situation, (units.scale, audience.units.scale), self.progress
        )
        onward = view.expected(view.by_signal(critic.lagging))
        targets = td_targets(batch.receiver_rewards, batch.ended, onward, audience.discount, audience.units)
        return fit_critic(critic, rows, batch.actions, targets, batch.shares)[0], pressure

    def _value(
        self, weights: Weights, view: _View, bonus: Array, units: Units
    ) -> tuple[Weights, Array, Array, Array]:
        """Learn the sender's own critic. Also its loss, each signal's payoff, and the samples' advantages."""
        rows, batch = view.rows, view.batch
        critic = self._own_critic.forward(weights, rows.inputs)
        plain = self.sender.objective == "policy-gradient"
        choices = batch.signals if plain else batch.actions
        values, lagging = critic.outputs, critic.lagging
        payoffs, lagging = (values, lagging) if plain else (view.by_signal(values), view.by_signal(lagging))
        onward = view.expected(lagging + bonus if self.obedience.lookahead else lagging)
        targets = td_targets(batch.sender_rewards, batch.ended, onward, self.sender.discount, units)
        fitted, loss = fit_critic(critic, rows, choices, targets, batch.shares)
        return fitted, loss, payoffs, rows.chosen(values, choices) - view.expected(payoffs)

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
