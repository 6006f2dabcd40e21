"""The receiver: an independent actor-critic that wants only its own reward."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.games.signaling import Layout
from jaxmsg.learning.agent import Agent, Inputs
from jaxmsg.learning.critics import fit_critic
from jaxmsg.learning.distributions import log_softmax
from jaxmsg.learning.models import Weights
from jaxmsg.learning.networks import one_hot
from jaxmsg.learning.returns import Units, td_targets
from jaxmsg.learning.rows import Rows
from jaxmsg.methods.signaling.rollout import Batch
from jaxmsg.settings import redefault, setting


class ReceiverState(NamedTuple):
    policy: Weights
    critic: Weights


class Receiver(Agent):
    """Its networks read the observation's codes followed by the signal."""

    discount: float = redefault(Agent, "discount", 0.0)
    final_entropy: float = redefault(Agent, "final_entropy", 0.0002)
    entropy_decay: float = redefault(Agent, "entropy_decay", 8.0)
    revival: float = redefault(Agent, "revival", 0.05)
    exploration: float = setting(0.1, "share of random actions in training; scoring has none", ge=0, le=1)
    correction: int = setting(
        6, "steps over which learners undo what exploring did to the states that they see", ge=0, le=100
    )

    def init(self, key: Array, layout: Layout) -> ReceiverState:
        policy_key, critic_key = jax.random.split(key)
        inputs = _inputs(layout)
        return ReceiverState(
            self.policy(inputs, layout.actions).init(policy_key),
            self.critic(inputs, layout.actions).init(critic_key),
        )

    def responses(self, state: ReceiverState, layout: Layout) -> Array:
        """Pr(action) [O, signals, A]."""
        logits = self.policy(_inputs(layout), layout.actions)(state.policy, _situations(layout))
        return jax.nn.softmax(logits).reshape(-1, layout.signals, layout.actions)

    def action_values(self, state: ReceiverState, layout: Layout) -> Array:
        """The critic's estimates [O, signals, A]."""
        values = self.critic(_inputs(layout), layout.actions)(state.critic, _situations(layout))
        return values.reshape(-1, layout.signals, layout.actions)

    def signal_slopes(self, state: ReceiverState, layout: Layout) -> Array:
        """The derivative [O, signals, A, signals] of log Pr(action) by the one-hot signal."""
        inputs = _inputs(layout)
        policy = self.policy(inputs, layout.actions)
        slopes = jax.vmap(jax.jacrev(lambda vector: jax.nn.log_softmax(policy(state.policy, vector))))(
            one_hot(_situations(layout), inputs.sizes or ())
        )
        return slopes[..., -layout.signals :].reshape(-1, layout.signals, layout.actions, layout.signals)

    def exploring(self, responses: Array) -> Array:
        """The policy that plays in training. Without it, critics go stale on the actions it shuns."""
        return (1 - self.exploration) * responses + self.exploration / responses.shape[-1]

    def corrected(self, batch: Batch, responses: Array) -> Batch:
        """Weigh each step by how likely the last few actions were without exploring.

        Exploring changes which states are visited, and with that what a signal means. Uncorrected,
        a scheme can be obedient in training and not when it is scored.
        """
        intended = responses[batch.observations, batch.signals, batch.actions]
        ratios = intended / jnp.maximum(self.exploring(responses)[batch.observations, batch.signals, batch.actions], 1e-30)
        fidelity = batch.fidelity
        for lag in range(1, min(self.correction, len(ratios) - 1) + 1):
            fidelity *= jnp.pad(ratios[:-lag], ((lag, 0), (0, 0)), constant_values=1)
        return batch._replace(fidelity=fidelity)

    def update(
        self,
        state: ReceiverState,
        layout: Layout,
        batch: Batch,
        units: Units,
        progress: Array,
        tabulate: bool,
    ) -> tuple[ReceiverState, Array, Array]:
        """One expected-SARSA step and one policy step; also the critic's targets [T, E] and its loss."""
        rows = Rows(_situations(layout), batch.observations * layout.signals + batch.signals)
        if not tabulate:
            rows = Rows.per_sample(rows.inputs[rows.of_sample])
        model = (_inputs(layout), layout.actions, progress)
        policy = self.policy(*model).forward(state.policy, rows.inputs, log_softmax)
        critic = self.critic(*model).forward(state.critic, rows.inputs)

        values = jnp.sum(jnp.exp(policy.outputs) * critic.lagging, axis=-1)
        targets = td_targets(
            batch.receiver_rewards, batch.ended, values[rows.of_sample], self.discount, units
        )
        new_critic, critic_loss = fit_critic(critic, rows, batch.actions, targets, batch.weights)
        direction = self.direction(policy.outputs, rows.total(batch.weights), critic.outputs, progress)
        return ReceiverState(policy.ascend(direction), new_critic), targets, critic_loss


def _inputs(layout: Layout) -> Inputs:
    sizes = (*layout.observation_sizes, layout.signals)
    return Inputs(jax.ShapeDtypeStruct((len(sizes),), jnp.int32), sizes, layout.grid)


def _situations(layout: Layout) -> Array:
    """The codes [O * signals, k] of every observation with every signal."""
    sizes = (*layout.observation_sizes, layout.signals)
    return jnp.asarray(np.indices(sizes).reshape(len(sizes), -1).T, jnp.int32)
