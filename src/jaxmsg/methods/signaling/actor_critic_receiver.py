"""The receiver that learns: an independent actor-critic that wants only its own reward."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics
from jaxmsg.games.signaling.interface import Layout, SignalingGame
from jaxmsg.learning.distributions import log_softmax, thresholds
from jaxmsg.learning.input_table import InputTable
from jaxmsg.learning.models import ForwardPass, Model, Weights
from jaxmsg.learning.network_parts import Inputs
from jaxmsg.learning.networks import one_hot
from jaxmsg.learning.policy_terms import advantages, policy_gradient, revival
from jaxmsg.methods.signaling.agent import Agent
from jaxmsg.methods.signaling.critics import fit_critic, one_step_targets
from jaxmsg.methods.signaling.receivers import Receiver, ReceiverInputs
from jaxmsg.methods.signaling.rollout import ReceiverPolicies, ReceiverTrajectory


class ActorCriticState(NamedTuple):
    policy: Weights
    critic: Weights


class ActorCriticReceiver(Receiver, Agent, name="actor-critic"):
    """Its networks read [T, E] steps of the observation's codes followed by the signal."""

    final_entropy: float = 0.0002
    entropy_decay: float = 8.0
    revival: float = 0.05
    memory: int = setting(0, "units of a GRU over past observations and signals; 0: none", ge=0, le=1024)

    @property
    def remembers(self) -> bool:
        return self.memory > 0

    def check_game(self, game: SignalingGame) -> None:
        self.check_layout(game.layout)
        if self.memory and not self.network.takes_memory:
            raise InputError("receiver.memory needs receiver.network=mlp")

    def init(self, key: Array, layout: Layout) -> ActorCriticState:
        policy_key, critic_key = jax.random.split(key)
        return ActorCriticState(self._policy(layout).init(policy_key), self._critic(layout).init(critic_key))

    def responses(self, state: ActorCriticState, layout: Layout) -> Array:
        logits = self._policy(layout)(state.policy, _situations(layout)[None])
        return jax.nn.softmax(logits.reshape(-1, layout.signals, layout.actions))

    def update(
        self, state: ActorCriticState, layout: Layout, inputs: ReceiverInputs
    ) -> tuple[ActorCriticState, Metrics]:
        """One expected-SARSA step, and one policy step that sums over the actions."""
        (table, policy, critic, targets), steps = self._forward(state, layout, inputs), inputs.trajectory
        fitted, loss = fit_critic(critic, table, steps.actions[None], targets[None], steps.weights)
        visits = table.total(steps.weights)
        values = critic.outputs[0] - self.entropy_bonus(inputs.progress) * policy.outputs
        gains = advantages(policy.outputs, values)
        direction = policy_gradient(policy.outputs, visits, gains) + self.revival * revival(visits, gains)
        return ActorCriticState(policy.ascend(direction), fitted), {"receiver_critic_loss": loss}

    def critic_fit(
        self, state: ActorCriticState, layout: Layout, inputs: ReceiverInputs
    ) -> tuple[Array, Array]:
        estimates = self._critic(layout)(state.critic, _situations(layout)[None])
        return estimates.reshape(-1, layout.signals, layout.actions), self._forward(state, layout, inputs)[-1]

    def signal_slopes(self, state: ActorCriticState, layout: Layout) -> Array:
        policy = self._policy(layout)
        slopes = jax.vmap(jax.jacrev(lambda vector: jax.nn.log_softmax(policy(state.policy, vector))))(
            one_hot(_situations(layout), _sizes(layout))
        )
        return slopes[..., -layout.signals :].reshape(-1, layout.signals, layout.actions, layout.signals)

    def policies(self, states: ActorCriticState, layout: Layout, *, training: bool) -> ReceiverPolicies:
        if not self.memory:
            return super().policies(states, layout, training=training)

        def step(policy: Weights, memory: Array, observations: Array, signals: Array) -> tuple[Array, Array]:
            codes = _situations(layout)[observations * layout.signals + signals]
            memory, logits = self._policy(layout)(policy, memory, codes, method="step")
            play = jax.nn.softmax(logits)
            return memory, thresholds(self.exploring(play, layout) if training else play)

        first_memory = jnp.zeros((layout.receivers, self.memory))
        return ReceiverPolicies(lambda *heard: vmap_leading(step, states.policy, *heard), first_memory)

    def play(self, state: ActorCriticState, layout: Layout, trajectory: ReceiverTrajectory) -> Array:
        if not self.memory:
            return super().play(state, layout, trajectory)
        return jax.nn.softmax(
            self._policy(layout)(state.policy, _situations(layout)[trajectory.situations(layout)])
        )

    def apparent_responses(
        self, state: ActorCriticState, layout: Layout, trajectory: ReceiverTrajectory
    ) -> Array:
        """With a memory, which the sender cannot see, the mean of its responses in the batch."""
        first, weights = self.responses(state, layout), trajectory.weights
        if not self.memory:
            return first
        seen = weights[..., None] * self.play(state, layout, trajectory)
        totals = (
            (first.reshape(-1, layout.actions) / weights.size).at[trajectory.situations(layout)].add(seen)
        )
        return (totals / totals.sum(axis=-1, keepdims=True)).reshape(first.shape)

    def _forward(
        self, state: ActorCriticState, layout: Layout, inputs: ReceiverInputs
    ) -> tuple[InputTable, ForwardPass, ForwardPass, Array]:
        """Both networks on a batch, and the critic's targets [T, E]."""
        table = InputTable(_situations(layout), inputs.trajectory.situations(layout))
        codes = table.inputs[None]
        if self.memory or not inputs.tabulate:
            codes = table.inputs[table.of_sample]
            table = InputTable.per_sample(codes)
        shape = (len(table.inputs), layout.actions)
        policy = self._policy(layout, inputs.progress).forward(
            state.policy, codes, lambda x: log_softmax(x.reshape(shape))
        )
        critic = self._critic(layout, inputs.progress).forward(
            state.critic, codes, lambda x: x.reshape(1, *shape)
        )
        values = jnp.sum(jnp.exp(policy.outputs) * critic.target_outputs[0], axis=-1)[table.of_sample]
        targets = one_step_targets(
            inputs.trajectory.rewards, inputs.ended, values, self.discount, inputs.normaliser
        )
        return table, policy, critic, targets

    def _policy(self, layout: Layout, progress: Array | float = 0.0) -> Model:
        return self.policy(self._inputs(layout), layout.actions, progress)

    def _critic(self, layout: Layout, progress: Array | float = 0.0) -> Model:
        return self.critic(self._inputs(layout), layout.actions, progress)

    def _inputs(self, layout: Layout) -> Inputs:
        sizes, cells = _sizes(layout), layout.cell_codes(layout.observation_sizes)
        example = jax.ShapeDtypeStruct((1, 1, len(sizes)), jnp.int32)
        return Inputs(example, sizes, layout.grid, cells, memory=self.memory)


def _sizes(layout: Layout) -> tuple[int, ...]:
    return (*layout.observation_sizes, layout.signals)


def _situations(layout: Layout) -> Array:
    """The codes [O x M, k] of every observation with every signal."""
    return jnp.asarray(np.indices(_sizes(layout)).reshape(len(_sizes(layout)), -1).T, jnp.int32)
