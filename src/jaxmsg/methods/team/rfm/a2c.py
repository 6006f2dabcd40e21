"""Independent actor-critics, with or without a forward model of each other."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics, Milestone, Prerequisite
from jaxmsg.games.team.interface import TeamGame, offers
from jaxmsg.learning.distributions import chosen, log_softmax
from jaxmsg.learning.models import Model, Weights
from jaxmsg.methods.team.actor_critic import ActorCritic, Call, TeamState
from jaxmsg.methods.team.reasoner import Reasoner
from jaxmsg.methods.team.rfm.forecaster import Forecaster, edge_mask
from jaxmsg.methods.team.rfm.teachers import Teachers
from jaxmsg.methods.team.rollout import Policy, Steps, Turn, by_agent, scripted_policy


class A2CTrainer(ActorCritic):
    """With `teachers`, only agent 0 learns, and the teachers play the other agents."""

    scoring_episodes: int = 512
    teachers: Teachers = Teachers(source="none")
    target_score: float | None = setting(None, "report the steps taken to reach this score; auto: no report")

    def check(self) -> None:
        super().check()
        if self.teachers.source.strip().lower() != "none" and self.game.faulty == 0:
            raise InputError("game.faulty=0: beside teachers, agent 0 is the only learner")

    def prerequisite(self) -> Prerequisite | None:
        return self.teachers.prerequisite(self)

    @property
    def reported(self) -> tuple[str, ...]:
        return ("score", *["scripted_score"] * offers(self.game, "script"))

    @property
    def learns(self) -> np.ndarray:
        return super().learns & ((self.teachers.source == "none") | (np.arange(self.game.layout.agents) == 0))

    @property
    def greedy_policy(self) -> bool:
        return self.greedy and self.teachers.greedy

    def network(self) -> nn.Module:
        layout = self.game.layout
        return Reasoner(layout.observation_sizes, (self.agent.width,) * self.agent.depth, 0, layout.actions)

    def think(self, call: Call, seen: Array, forged: Array | None) -> tuple[Array, Array]:
        features, values = call("guess", seen)
        return call("logits", features), values

    def decide(self, call: Call, turn: Turn, seen: Array, exploring: bool) -> tuple[Array, dict[str, Any]]:
        actions, notes = super().decide(call, turn, seen, exploring)
        if self.teachers.source == "none":
            return actions, notes
        actions = self.teachers.actions(self.game, turn).at[0].set(actions[0])
        shown = jax.nn.one_hot(actions, self.game.layout.actions).at[0].set(notes["probabilities"][0])
        return actions, notes | {"probabilities": shown}

    def evaluate(self, state: TeamState) -> Metrics:
        scores = self.scores(state)
        if offers(self.game, "script"):
            scores["scripted_score"] = self.scores(state, lambda game, _: scripted_policy(game))["score"]
        return scores

    def milestones(self) -> list[Milestone]:
        return (
            []
            if self.target_score is None
            else [Milestone("steps_to_target", self.target_score, self.steps_per_update)]
        )


class OnBoard(Forecaster):
    episodes: int = setting(8, "episodes of each batch that the forward model is trained on", ge=1)


class AugmentedTrainer(A2CTrainer):
    """Each learner's own RFM predicts its teammates, and its policy reads the probabilities."""

    model: OnBoard = OnBoard(width=16, memory=8)

    def check(self) -> None:
        super().check()
        if self.segment:
            raise InputError("segment must be auto: a forward model learns from whole episodes")
        if self.game.layout.observation_sizes:
            raise InputError("rfm-a2c needs a game whose observations are floats")

    @property
    def example(self) -> jax.ShapeDtypeStruct:
        layout = self.game.layout
        return jax.ShapeDtypeStruct(
            (1, super().example.shape[1] + (layout.agents - 1) * layout.actions), jnp.float32
        )

    def forward_model(self, progress: Array | float = 0.0) -> Model:
        return self.model.model(self.game, "rfm", self.game.layout.actions, True, progress)

    def init(self, key: Array) -> TeamState:
        key, model_key = jax.random.split(key)
        models = vmap_leading(self.forward_model().init, jax.random.split(model_key, self.learns.sum()))
        return super().init(key)._replace(extra=models)

    def policy(self, state: TeamState, game: TeamGame, starts: Any, exploring: bool = False) -> Policy:
        call, model = self.stacked_model().caller(state.weights.parameters), self.forward_model()
        variables, mask = model.unflatten(state.extra.parameters), self._mask(len(jax.tree.leaves(starts)[0]))

        def act(hidden: Any, turn: Turn) -> tuple[Any, Array, Any]:
            nodes, seen = jax.vmap(game.nodes)(turn.states), by_agent(game.observe, turn.states)
            hidden, logits = vmap_leading(
                lambda *own: model.run(*own, nodes, mask, method="step"), variables, hidden
            )
            mates = jnp.take_along_axis(jax.nn.softmax(logits), self._mates[:, None, :, None], axis=2)
            foreseen = (
                jnp.zeros((*seen.shape[:2], mates[0, 0].size))
                .at[self.learns]
                .set(mates.reshape(*mates.shape[:2], -1))
            )
            seen = jnp.concatenate([seen, jax.lax.stop_gradient(foreseen)], axis=-1)
            return hidden, *self.decide(call, turn, seen, exploring)

        blank = model.network.blank(mask)
        return Policy(act, jax.tree.map(lambda leaf: jnp.stack([leaf] * self.learns.sum()), blank))

    def learn(self, state: TeamState, steps: Steps) -> tuple[TeamState, Metrics]:
        model, count = self.forward_model(state.step / self.updates), min(self.model.episodes, self.episodes)
        nodes = jax.vmap(jax.vmap(self.game.nodes))(jax.tree.map(lambda leaf: leaf[:, :count], steps.states))
        actions, live = steps.actions[..., :count].swapaxes(1, 2), steps.live[:, :count, None]

        def fit(weights: Weights, mates: Array) -> tuple[Weights, Array]:
            def loss(parameters: Array) -> tuple[Array, Array]:
                logits = model.apply(parameters, nodes, self._mask(count)).outputs
                right = (logits.argmax(axis=-1) == actions)[..., mates]
                return -chosen(log_softmax(logits), actions)[..., mates].mean(where=live), right.mean(
                    where=live
                )

            gradient, accuracy = jax.grad(loss, has_aux=True)(weights.parameters)
            return model.apply_gradient(weights, gradient), accuracy

        models, accuracies = vmap_leading(fit, state.extra, jnp.asarray(self._mates))
        state, metrics = super().learn(state, steps)
        return state._replace(extra=models), metrics | {"model_accuracy": accuracies.mean()}

    @property
    def _mates(self) -> np.ndarray:
        """The teammates of each learner i, in the cyclic order i + 1, i + 2, ..."""
        agents = self.game.layout.agents
        return (np.flatnonzero(self.learns)[:, None] + np.arange(1, agents)) % agents

    def _mask(self, episodes: int) -> Array:
        _, agents, count = self.forward_model().example[1].shape
        return edge_mask(agents, count, jnp.zeros(episodes, bool))
