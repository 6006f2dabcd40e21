"""Advantage actor-critic for a team whose networks may exchange messages within a step."""

import abc
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmsg.core.batching import merge_outer
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics
from jaxmsg.games.team.interface import TeamGame, observation_shape, offers
from jaxmsg.games.team.wiring import faulty_message, not_faulty
from jaxmsg.learning.distributions import choose_legal, chosen, entropy, legal_log_policy
from jaxmsg.learning.learner import Learner, schedule
from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.returns import RewardNormaliser, lambda_returns
from jaxmsg.learning.stacked_model import StackedModel
from jaxmsg.methods.team.rollout import (
    Policy,
    Position,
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

Call = Callable[..., Any]  # as `StackedModel.caller` gives


class TeamAgent(Learner):
    width: int = setting(64, "units in each hidden layer", ge=1, le=4096)
    depth: int = setting(2, "hidden layers", ge=1, le=16)
    shared: bool = setting(False, "whether all agents use one network")
    objective: Literal["advantage", "positive_return", "supervised"] = setting(
        "advantage", "weight log pi(a) by G - V or by max(G, 0), or imitate the game's correct actions"
    )
    discount: float = setting(0.95, "discount on the agent's own future reward", ge=0, le=1)
    trace: float = setting(0.9, "lambda of the returns G; 1 is Monte Carlo", ge=0, le=1)
    critic_weight: float = setting(0.5, "weight of the critic's Huber loss", ge=0)
    entropy: float = setting(0.03, "entropy bonus at the first update", ge=0)
    final_entropy: float = setting(0.0, "entropy bonus at the last update", ge=0)


class TeamState(NamedTuple):
    """`position` is where the next segment starts, or None if episodes are played whole."""

    key: Array
    step: Array
    weights: Weights
    units: RewardNormaliser
    position: Position | None
    extra: Any = None


class ActorCritic(TeamTrainer):
    """A subclass gives `network` and `think`."""

    agent: TeamAgent = TeamAgent()
    segment: int | None = setting(
        None,
        "steps that each parallel game plays in an update, resetting as needed; auto: whole episodes",
        ge=1,
    )
    greedy: bool = setting(True, "score the likeliest actions, and not sampled ones")

    @abc.abstractmethod
    def network(self) -> nn.Module:
        """One agent's network. Calling it on observations [N, k] must use all of its parameters."""

    @abc.abstractmethod
    def think(self, call: Call, seen: Array, forged: Array | None) -> tuple[Array, Array]:
        """Logits [A, N, actions] and values [A, N], given what a faulty agent sends, `forged` [N, size]."""

    @property
    def message_size(self) -> int:
        return 1

    @property
    def learns(self) -> np.ndarray:
        """The agents [A] that are trained."""
        return not_faulty(self.game)

    @property
    def example(self) -> jax.ShapeDtypeStruct:
        return observation_shape(self.game)

    @property
    def greedy_policy(self) -> bool:
        return self.greedy

    @property
    def steps_per_update(self) -> int:
        return self.episodes * (self.segment or self.game.layout.horizon)

    def check(self) -> None:
        super().check()
        if self.agent.objective == "supervised" and not offers(self.game, "answers"):
            raise InputError("agent.objective=supervised needs a game that has answers, such as levers")

    def stacked_model(self, progress: Array | float = 0.0) -> StackedModel:
        model = Model(self.network(), self.example, self.agent.transformation(progress))
        return StackedModel(model, 1 if self.agent.shared else self.game.layout.agents)

    def init(self, key: Array) -> TeamState:
        key, network_key, units_key, start_key = jax.random.split(key, 4)
        position = (
            begin(self.game, draw_starts(self.game, start_key, self.episodes)) if self.segment else None
        )
        units = self.units(units_key, self.agent.discount)
        return TeamState(key, jnp.zeros((), int), self.stacked_model().init(network_key), units, position)

    def update(self, state: TeamState) -> tuple[TeamState, Metrics]:
        return self.learn(*self.gather(state))

    def gather(self, state: TeamState) -> tuple[TeamState, Steps]:
        key, start_key, play_key = jax.random.split(state.key, 3)
        first = state.position or begin(self.game, draw_starts(self.game, start_key, self.episodes))
        policy = self.policy(state, self.game, first.states, exploring=True)
        steps, last, memory = rollout(self.game, policy, first, play_key, self.segment)
        if self.segment or self.game.layout.truncated:
            final_key = jax.random.fold_in(play_key, 2**30)
            final = final_values(self.game, policy, memory, steps, final_key, lambda notes: notes["values"])
            steps.notes["final_values"] = final
        return state._replace(key=key, position=last if self.segment else None), steps

    def learn(self, state: TeamState, steps: Steps) -> tuple[TeamState, Metrics]:
        progress = state.step / self.updates

        def loss(parameters: Array) -> tuple[Array, Metrics]:
            terms = self.losses(state, parameters, steps)
            bonus = schedule(self.agent.entropy, self.agent.final_entropy, progress)
            each = (
                terms["actor_loss"]
                + self.agent.critic_weight * terms["critic_loss"]
                - bonus * terms["entropy"]
            )
            return each[self.learns].sum(), {name: term[self.learns].mean() for name, term in terms.items()}

        gradients, metrics = jax.grad(loss, has_aux=True)(state.weights.parameters)
        weights = self.stacked_model(progress).apply_gradient(state.weights, gradients, self.learns)
        return state._replace(step=state.step + 1, weights=weights), metrics

    def losses(self, state: TeamState, parameters: Array, steps: Steps) -> dict[str, Array]:
        """Each agent's terms [A], as means over the steps of an episode and then over episodes.

        The actor's loss is -W log pi(a), with no gradient through W. Gradients do flow through messages,
        unless `think` stops them.
        """
        notes, agent, (offset, scale) = steps.notes, self.agent, state.units
        forged = None if notes["forged"] is None else jnp.concatenate(notes["forged"])
        logits, values = self.think(
            self.stacked_model().caller(parameters), merge_outer(notes["seen"]), forged
        )
        logits, values = (_split_time(each, len(steps.live)) for each in (logits, values))
        log_policy = legal_log_policy(logits, notes["legal"])
        fixed = jax.lax.stop_gradient(values)
        fixed, onward = (
            offset + scale * fixed,
            offset + scale * next_values(steps, fixed, notes.get("final_values")),
        )
        returns = lambda_returns(
            steps.rewards, onward, steps.ended, steps.truncated, agent.discount, agent.trace
        )
        if agent.objective == "supervised":
            answers = jax.vmap(lambda states: by_agent(self.game.answers, states))(steps.states)
            actor, critic = -chosen(log_policy, answers), jnp.zeros_like(values)
        else:
            weights = returns - fixed if agent.objective == "advantage" else jnp.maximum(returns, 0)
            actor = -weights / scale * chosen(log_policy, steps.actions)
            critic = optax.huber_loss(values, (returns - offset) / scale)
        shares = (steps.live / steps.live.sum(axis=0) / steps.live.shape[1])[:, None]
        terms = {"actor_loss": actor, "critic_loss": critic, "entropy": entropy(log_policy)}
        return {name: jnp.sum(shares * term, axis=(0, 2)) for name, term in terms.items()}

    def policy(self, state: TeamState, game: TeamGame, starts: Any, exploring: bool = False) -> Policy:
        call = self.stacked_model().caller(state.weights.parameters)

        def act(memory: None, turn: Turn) -> tuple[None, Array, Any]:
            return memory, *self.decide(call, turn, by_agent(game.observe, turn.states), exploring)

        return Policy(act)

    def decide(self, call: Call, turn: Turn, seen: Array, exploring: bool) -> tuple[Array, dict[str, Any]]:
        """The actions [A, E], and the notes that `losses` reads."""
        forged = faulty_message(self.game, turn.key, turn.fault, self.message_size)
        logits, values = self.think(call, seen, forged)
        actions = choose_legal(logits, turn.legal, turn.uniform if exploring or not self.greedy else None)
        probabilities = jnp.exp(legal_log_policy(logits, turn.legal))
        inputs = {"seen": seen, "legal": turn.legal, "forged": forged}
        return actions, inputs | {"probabilities": probabilities, "values": values}


def _split_time(values: Array, length: int) -> Array:
    return values.reshape(len(values), length, -1, *values.shape[2:]).swapaxes(0, 1)
