"""One learning step of the sender: its critics, its multipliers and its scheme.

The letters are those of `sender_batch`.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import row, vmap_leading
from jaxmsg.core.trainer import Metrics
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.learning.input_table import InputTable
from jaxmsg.learning.models import ForwardPass, Model, Weights
from jaxmsg.learning.policy_terms import advantages, revival
from jaxmsg.learning.returns import RewardNormaliser
from jaxmsg.methods.signaling.constraints import ConstraintInputs
from jaxmsg.methods.signaling.critics import fit_critic, one_step_targets, split_heads
from jaxmsg.methods.signaling.estimators import EstimatorInputs
from jaxmsg.methods.signaling.gradient import signaling_gradient
from jaxmsg.methods.signaling.obedience import Obedience, ObedienceUpdate
from jaxmsg.methods.signaling.receivers import ReceiverModel
from jaxmsg.methods.signaling.rollout import Batch, ReceiverTrajectory
from jaxmsg.methods.signaling.sender import Sender, sender_inputs
from jaxmsg.methods.signaling.sender_batch import SenderBatch


class SenderState(NamedTuple):
    """What the method does not use is None. The last two are stacked by receiver."""

    policy: Weights | None = None
    own_critic: Weights | None = None
    receiver_critic: Weights | None = None
    multipliers: Array | None = None
    handler: Any = None


class SenderLearner(NamedTuple):
    game: SignalingGame
    sender: Sender
    obedience: Obedience
    progress: Array | float

    def init(self, key: Array) -> SenderState:
        if not self.sender.learns:
            return SenderState()
        layout, (policy_key, own_key, receiver_key) = self.game.layout, jax.random.split(key, 3)
        state = SenderState(self.sender.scheme_model(self.game).init(policy_key))
        if shape := self.sender.objective.critic_shape(layout):
            state = state._replace(own_critic=self._critic(*shape).init(own_key))
        if self.obedience.form.constrains:
            first = self.obedience.init(
                layout.observations, self.sender.signal_count(self.game), layout.actions
            )
            multipliers, handler = jax.tree.map(lambda leaf: jnp.stack([leaf] * layout.receivers), first)
            critic = self._critic(layout.receivers, layout.actions).init(receiver_key)
            state = state._replace(receiver_critic=critic, multipliers=multipliers, handler=handler)
        return state

    def update(
        self,
        state: SenderState,
        table: InputTable,
        steps: Batch,
        receivers: ReceiverModel,
        normaliser: RewardNormaliser,
        key: Array,
    ) -> tuple[SenderState, Metrics]:
        assert state.policy is not None
        game, sender, metrics = self.game, self.sender, {}
        inputs = jax.vmap(game.sender_view)(table.inputs)
        log_scheme = functools.partial(sender.log_scheme, game)
        policy = sender.scheme_model(game, self.progress).forward(state.policy, inputs, log_scheme)
        observations = jax.vmap(game.observation_indices, out_axes=1)(table.inputs)
        visits, scheme = vmap_leading(table.total, steps.receivers.weights), jnp.exp(policy.outputs)
        batch = SenderBatch(
            table, steps, receivers, inputs, observations, visits, scheme, receivers.responses()
        )

        bonus, sensitivity = jnp.zeros_like(scheme), jnp.ones((1, 1, 1))
        if state.receiver_critic is not None:
            critic, obeyed = self._obey(state, batch, normaliser)
            state = state._replace(
                receiver_critic=critic, multipliers=obeyed.multipliers, handler=obeyed.handler_state
            )
            bonus, sensitivity = (
                batch.by_head(obeyed.bonus),
                jnp.minimum(batch.by_head(obeyed.sensitivity), 1),
            )
            metrics["violation"] = obeyed.violation.mean()

        estimates = jnp.zeros((0, len(inputs), 0))
        if state.own_critic is not None:
            critic, estimates, metrics["sender_critic_loss"] = self._learn_own_value(
                state.own_critic, batch, bonus, normaliser
            )
            state = state._replace(own_critic=critic)
        values = sender.objective.shaped("values", sender.objective.values(batch, estimates), scheme.shape)
        if (
            state.own_critic is not None and sender.estimator.sums_over_signals
        ):  # others are too noisy to magnify
            values, bonus = values / sensitivity, bonus / sensitivity

        by_head = self._estimator_inputs(batch, policy.outputs, values, estimates)
        direction = vmap_leading(self._direction, by_head, bonus, jax.random.split(key, len(scheme)))
        return state._replace(policy=policy.ascend(direction)), metrics

    def _direction(self, inputs: EstimatorInputs, bonus: Array, key: Array) -> Array:
        """One head's ascent direction [R, M]. The bonus and the entropy are always summed over signals."""
        sender, log_scheme, visits = self.sender, inputs.log_scheme, inputs.visits
        added = bonus - sender.entropy_bonus(self.progress) * log_scheme
        estimator, values = sender.estimator, inputs.values + added
        # An estimator that sums over the signals takes all the terms in its one sum.
        estimate = estimator.gradient(
            inputs._replace(values=values) if estimator.sums_over_signals else inputs, key
        )
        direction = estimator.shaped("gradient", estimate, log_scheme.shape)
        if not estimator.sums_over_signals:
            direction += signaling_gradient(log_scheme, visits, added)
        return direction + sender.revival * revival(visits, advantages(log_scheme, values))

    def _estimator_inputs(
        self, batch: SenderBatch, log_scheme: Array, values: Array, estimates: Array
    ) -> EstimatorInputs:
        """Stacked by head."""

        def for_each_head(array: Array) -> Array:
            return jnp.broadcast_to(array, (len(log_scheme), *array.shape))

        drawn = row(batch.steps.receivers, slice(len(log_scheme)))
        visits, rows = map(for_each_head, (batch.visits.mean(axis=0), batch.table.of_sample))
        inputs = EstimatorInputs(log_scheme, values, visits, rows, drawn.signals, drawn.weights)
        if not self.sender.estimator.differentiates_receiver:
            return inputs
        taken = vmap_leading(batch.table.chosen, estimates, batch.steps.receivers.actions)
        gains = taken.sum(axis=0) - batch.expected(values).sum(axis=0)
        slopes = batch.by_head(batch.receivers.action_slopes())
        return inputs._replace(action_advantages=for_each_head(gains), slopes=slopes)

    def _learn_own_value(
        self, weights: Weights, batch: SenderBatch, bonus: Array, normaliser: RewardNormaliser
    ) -> tuple[Weights, Array, Array]:
        """The critic of the sender's return after a step, its outputs before it, and its loss."""
        objective, steps = self.sender.objective, batch.steps
        shape = objective.critic_shape(self.game.layout)
        assert shape is not None
        critic = self._run_critic(weights, batch, *shape)
        values = objective.values(batch, critic.target_outputs)
        onward = batch.expected(values + bonus if self.obedience.lookahead else values).sum(axis=0)
        targets = one_step_targets(
            steps.sender_rewards, steps.ended, onward, self.sender.discount, normaliser
        )
        fitted, loss = fit_critic(
            critic, batch.table, objective.critic_choices(batch), targets[None], steps.shares
        )
        return fitted, critic.outputs, loss

    def _obey(
        self, state: SenderState, batch: SenderBatch, normaliser: RewardNormaliser
    ) -> tuple[Weights, ObedienceUpdate]:
        """Learn a critic of each receiver's return, and weigh the constraints that it gives."""
        assert state.receiver_critic is not None
        layout, objective, steps, table = self.game.layout, self.sender.objective, batch.steps, batch.table
        receiver, normalisers = batch.receivers.receiver, batch.receivers.inputs.normaliser
        discount = (
            receiver.discount if self.sender.receiver_discount is None else self.sender.receiver_discount
        )
        critic = self._run_critic(state.receiver_critic, batch, layout.receivers, layout.actions)
        targets = vmap_leading(
            lambda rewards, onward, theirs: one_step_targets(rewards, steps.ended, onward, discount, theirs),
            steps.receivers.rewards,
            batch.expected(objective.answered(batch, critic.target_outputs)),
            normalisers,
        )
        fitted, _ = fit_critic(critic, table, steps.receivers.actions, targets, steps.shares)

        def update(
            own: ReceiverTrajectory, theirs: RewardNormaliser, known: Any, *kept: Any
        ) -> ObedienceUpdate:
            observations, visits, scheme, responses, values = known
            sent, samples = (
                table.total_by(own.signals, scheme.shape[-1], own.weights),
                1 / jnp.sum(own.weights**2),
            )
            return self.obedience.update(
                ConstraintInputs(observations, visits, sent, scheme, responses, values, samples),
                *kept,
                scales=(normaliser.scale, theirs.scale),
                exploration=receiver.exploration,
                progress=self.progress,
                receivers=layout.receivers,
            )

        schemes, responses = batch.by_receiver(batch.scheme), objective.responses(batch)
        known = (batch.observations, batch.visits, schemes, responses, critic.outputs)
        return fitted, vmap_leading(
            update, steps.receivers, normalisers, known, state.handler, state.multipliers
        )

    def _run_critic(self, weights: Weights, batch: SenderBatch, terms: int, choices: int) -> ForwardPass:
        return self._critic(terms, choices).forward(
            weights, batch.inputs, lambda outputs: split_heads(outputs, terms)
        )

    def _critic(self, terms: int, choices: int) -> Model:
        return self.sender.critic(sender_inputs(self.game), terms * choices, self.progress)
