"""Recurrent Q-learning with messages, and no replay."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmsg.analysis import protocols
from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.drawing import Diagram, Picture
from jaxmsg.core.trainer import Metrics
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.games.team.wiring import not_faulty
from jaxmsg.learning.channels import redundancy
from jaxmsg.learning.distributions import choose_legal, chosen, pick_among
from jaxmsg.learning.learner import schedule
from jaxmsg.learning.models import Weights
from jaxmsg.learning.returns import RewardNormaliser, lambda_returns
from jaxmsg.learning.stacked_model import StackedModel
from jaxmsg.methods.team.dial.comm_q_network import Carry, Channel, CommQNetwork, QAgent, q_model
from jaxmsg.methods.team.rollout import (
    Policy,
    Steps,
    Turn,
    begin,
    by_agent,
    draw_starts,
    final_values,
    next_values,
    rollout,
)
from jaxmsg.methods.team.trainer import TeamTrainer

_EPISODES_FOR_PROTOCOLS = 4096


class QState(NamedTuple):
    """`target` is the target network's parameters and statistics."""

    key: Array
    step: Array
    weights: Weights
    statistics: Any
    target: tuple[Array, Any]
    units: RewardNormaliser


class _Notes(NamedTuple):
    """`best` is the target network's max Q at this step, from which the previous step bootstraps."""

    values: Array
    best: Array
    explored: Array
    word_values: Any = None
    best_with_words: Any = None
    spoke: Any = None
    activations: Any = None


class QTrainer(TeamTrainer):
    """RIAL and DIAL: recurrent Q-learners with a channel of a few bits."""

    agent: QAgent = QAgent()
    channel: Channel = Channel()

    @property
    def reported(self) -> tuple[str, ...]:
        return ("score", "blanked_score")

    @property
    def greedy_policy(self) -> bool:
        return True

    def init(self, key: Array) -> QState:
        key, network_key, units_key = jax.random.split(key, 3)
        stacked = q_model(self.game, self.agent, self.channel)
        weights, variables = (
            stacked.init(network_key),
            vmap_leading(stacked.model.variables, jax.random.split(key, stacked.copies)),
        )
        statistics = {name: value for name, value in variables.items() if name != "params"}
        units = self.units(units_key, self.agent.discount)
        return QState(key, jnp.zeros((), int), weights, statistics, (weights.parameters, statistics), units)

    def update(self, state: QState) -> tuple[QState, Metrics]:
        key, play_key = jax.random.split(state.key)

        def loss(parameters: Array) -> tuple[Array, Any]:
            losses, statistics = self.losses(state, parameters, play_key)
            return losses.mean(), statistics

        (value, statistics), gradients = jax.value_and_grad(loss, has_aux=True)(state.weights.parameters)
        stacked = q_model(self.game, self.agent, self.channel, state.step / self.updates)
        weights, step = (
            stacked.apply_gradient(state.weights, gradients, not_faulty(self.game)),
            state.step + 1,
        )
        latest = weights.parameters, statistics
        target: Any = optax.periodic_update(latest, state.target, step, self.agent.target_period)
        return QState(key, step, weights, statistics, target, state.units), {"loss": value}

    def losses(self, state: QState, parameters: Array, key: Array) -> tuple[Array, Any]:
        """Play a batch. Returns each agent's TD loss [A] per episode, and new batch-norm statistics."""
        start_key, key = jax.random.split(key)
        starts = draw_starts(self.game, start_key, self.episodes)
        policy = self._learning_policy(state, parameters, starts)
        steps, _, carries = rollout(self.game, policy, begin(self.game, starts), key)
        notes: _Notes = steps.notes
        final = (None, None)
        if self.game.layout.truncated:
            final_key = jax.random.fold_in(key, 2**30)
            final = final_values(
                self.game, policy, carries, steps, final_key, lambda last: (last.best, last.best_with_words)
            )
        errors = (notes.values - self._targets(steps, notes.best, final[0], state.units)) ** 2
        if self.channel.kind == "chosen":
            joint = self._targets(steps, notes.best_with_words, final[1], state.units)
            errors = jnp.where(
                notes.spoke, (notes.values - joint) ** 2 + (notes.word_values - joint) ** 2, errors
            )
        counted = steps.live[:, None] & not_faulty(self.game)[:, None]
        losses = jnp.sum(errors, axis=(0, 2), where=counted) / (2 * self.episodes)
        if self.channel.kind == "dru" and self.agent.clock == "timed":
            weight = schedule(self.channel.variety, 0, state.step / self.updates, 2)
            losses += weight * redundancy(((notes.spoke & counted)[..., None] * notes.activations)[:-1])
        return losses, carries[0].statistics

    def evaluate(self, state: QState) -> Metrics:
        scores = self.scores(state)
        blanked = (
            scores
            if self.channel.kind == "none"
            else self.scores(state, partial(self.policy, state, blanked=True))
        )
        return scores | {"blanked_score": blanked["score"]}

    def policy(self, state: QState, game: TeamGame, starts: Any, blanked: bool = False) -> Policy:
        team = self._network(game, state.weights.parameters)

        def act(carry: Carry, turn: Turn) -> tuple[Carry, Array, Any]:
            carry, values, message = team.think(carry, turn)
            if self.channel.kind != "none" and not blanked:
                carry = team.send(carry, turn, team.bits(message))
            return carry, choose_legal(values, turn.legal), {"words": carry.words}

        return Policy(act, team.initial_carry(starts, state.statistics))

    def policies(self, state: QState) -> dict[str, Array]:
        if not self.pictures():
            return {}
        steps, _ = self.play(state, self.scoring_key(state), _EPISODES_FOR_PROTOCOLS, self.game.for_scoring())
        return protocols.digit_codes(self.game, self.channel.bits, steps)

    def pictures(self) -> list[Picture]:
        return protocols.digit_pictures(self.game, self.channel.bits) if self.channel.kind != "none" else []

    def diagrams(self, state: QState, key: Array) -> list[Diagram]:
        if not protocols.has_tree(self.game):
            return []
        play = jax.jit(lambda self, state: self.play(state, key, _EPISODES_FOR_PROTOCOLS)[0])
        return [protocols.decision_tree(jax.device_get(play(self, state)))]

    @property
    def animated(self) -> bool:
        return not (self.pictures() or protocols.has_tree(self.game))

    def _network(self, game: TeamGame, parameters: Array, training: bool = False) -> CommQNetwork:
        stacked: StackedModel = q_model(game, self.agent, self.channel)
        return CommQNetwork(game, self.channel, stacked, stacked.model.unflatten(parameters), training)

    def _learning_policy(self, state: QState, parameters: Array, starts: Any) -> Policy:
        """Epsilon-greedy play, with the target networks unrolled on the same observations and actions.

        Under DIAL the target networks exchange their own messages. Under RIAL they hear those really sent.
        """
        game, channel, progress = self.game, self.channel, state.step / self.updates
        online, target = self._network(game, parameters, True), self._network(game, state.target[0], True)
        agent = self.agent
        exploration = schedule(agent.exploration, agent.final_exploration, progress, agent.exploration_decay)
        deviation = schedule(
            channel.noise, channel.noise if channel.final_noise is None else channel.final_noise, progress
        )

        def choose(values: Array, allowed: Array, uniform: Array) -> tuple[Array, Array]:
            greedy = choose_legal(values, allowed)
            random = pick_among(allowed, uniform / jnp.maximum(exploration, 1e-9))
            choice = jnp.where(uniform < exploration, random, greedy)
            return choice, choice != greedy

        def act(carries: tuple[Carry, Carry], turn: Turn) -> tuple[tuple[Carry, Carry], Array, _Notes]:
            carry, values, message = online.think(carries[0], turn)
            target_carry, target_outputs, target_message = target.think(carries[1], turn)
            actions, explored = choose(values, turn.legal, turn.uniform)
            best = jnp.max(target_outputs, axis=-1, where=turn.legal, initial=-jnp.inf)
            notes = _Notes(chosen(values, actions), best, explored)
            if channel.kind == "dru":
                noise = deviation * jax.random.normal(turn.key, (2, *message.shape))
                carry = online.send(carry, turn, online.bits(message, noise[0]))
                target_carry = target.send(target_carry, turn, target.bits(target_message, noise[1]))
                notes = notes._replace(activations=message, spoke=by_agent(game.speaks, turn.states))
            elif channel.kind == "chosen":
                uniform = jax.random.uniform(turn.key, actions.shape)
                words, strayed = choose(message, jnp.ones_like(message, bool), uniform)
                carry = online.send(carry, turn, online.bits(message, words=words))
                target_carry = target_carry._replace(sent=carry.sent, words=carry.words)
                spoke = by_agent(game.speaks, turn.states)
                notes = notes._replace(
                    explored=explored | (strayed & spoke),
                    word_values=chosen(message, words),
                    best_with_words=jnp.where(spoke, (best + target_message.max(axis=-1)) / 2, best),
                    spoke=spoke,
                )
            return (carry, target_carry), actions, notes

        return Policy(
            act,
            (online.initial_carry(starts, state.statistics), target.initial_carry(starts, state.target[1])),
        )

    def _targets(self, steps: Steps, best: Any, final: Any, units: RewardNormaliser) -> Array:
        """Watkins's Q(lambda): the trace is cut wherever any agent made a non-greedy choice."""
        explored = (steps.notes.explored & not_faulty(self.game)[:, None]).any(axis=1, keepdims=True)
        trace = jnp.where(jnp.roll(explored, -1, axis=0), 0, self.agent.trace)
        onward = units.offset + units.scale * jax.lax.stop_gradient(next_values(steps, best, final))
        truncated = steps.truncated[:, None]
        returns = lambda_returns(steps.rewards, onward, steps.ended, truncated, self.agent.discount, trace)
        return (returns - units.offset) / units.scale
