"""Learn to predict a team's actions or returns from fresh episodes of its play."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.analysis import forward_models
from jaxmsg.core.batching import merge_outer
from jaxmsg.core.drawing import Diagram
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics, Prerequisite
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.learning.distributions import chosen, log_softmax
from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.returns import RewardNormaliser, lambda_returns
from jaxmsg.methods.team.rfm.forecaster import Forecaster, Kind, edge_mask
from jaxmsg.methods.team.rfm.graph_nets import Prediction
from jaxmsg.methods.team.rfm.teachers import Teachers
from jaxmsg.methods.team.rollout import Policy, Steps
from jaxmsg.methods.team.trainer import TeamTrainer

_EPISODES_AT_ONCE = 32
_EPISODES_FOR_UNITS = 256


class Predictor(Forecaster):
    kind: Kind = setting("rfm", "the model's architecture")
    predicts: Literal["action", "return"] = setting(
        "action", "each agent's next action, or its return in the rest of the episode"
    )
    pruning: float = setting(
        0.5, "share of a return model's training episodes with no edges between agents", ge=0, le=1
    )


class PredictorState(NamedTuple):
    key: Array
    step: Array
    weights: Weights
    units: RewardNormaliser


class PredictorTrainer(TeamTrainer):
    """A forward model, or one of its baselines, that learns to predict a fixed team."""

    updates: int = 1500
    episodes: int = 16
    evaluations: int = 5
    scoring_episodes: int = 1024
    teachers: Teachers = Teachers()
    model: Predictor = Predictor()

    def check(self) -> None:
        super().check()
        if self.teachers.source.strip().lower() == "none":
            raise InputError("teachers.source=none: a predictor needs a team to watch")

    def prerequisite(self) -> Prerequisite | None:
        return self.teachers.prerequisite(self)

    @property
    def reported(self) -> tuple[str, ...]:
        return (
            ("score", "perfect_rollout", "moving_accuracy") if self._of_actions else ("score", "return_error")
        )

    @property
    def animated(self) -> bool:
        return False

    def network(self, progress: Array | float = 0.0) -> Model:
        """A model of returns has no global attribute, which would reveal a teammate whose edges are cut."""
        outputs = self.game.layout.actions if self._of_actions else 1
        return self.model.model(self.game, self.model.kind, outputs, self._of_actions, progress)

    def policy(self, state: Any, game: TeamGame, starts: Any) -> Policy:
        return Policy(lambda memory, turn: (memory, self.teachers.actions(game, turn), None))

    def init(self, key: Array) -> PredictorState:
        key, network_key, units_key = jax.random.split(key, 3)
        units = RewardNormaliser(jnp.zeros(()), jnp.ones(()))
        if self.standardise and not self._of_actions:
            steps, _ = self.play(None, units_key, _EPISODES_FOR_UNITS)
            units = RewardNormaliser.measure(
                returns := _returns(steps), jnp.broadcast_to(1.0 * steps.live[..., None], returns.shape)
            )
        return PredictorState(key, jnp.zeros((), int), self.network().init(network_key), units)

    def update(self, state: PredictorState) -> tuple[PredictorState, Metrics]:
        key, play_key, prune_key, model_key = jax.random.split(state.key, 4)
        steps, _ = self.play(state, play_key, self.episodes)
        pruned = jax.random.uniform(prune_key, (self.episodes,)) < self.model.pruning * self._prunes

        def loss(parameters: Array) -> Array:
            outputs, _, penalty = self.predict(parameters, steps.states, pruned, model_key)
            if self._of_actions:
                errors = -chosen(log_softmax(outputs), steps.actions.swapaxes(1, 2))
            else:
                errors = (outputs[..., 0] - (_returns(steps) - state.units.offset) / state.units.scale) ** 2
            return errors.mean(where=steps.live[..., None]) + penalty

        value, gradient = jax.value_and_grad(loss)(state.weights.parameters)
        weights = self.network(state.step / self.updates).apply_gradient(state.weights, gradient)
        return PredictorState(key, state.step + 1, weights, state.units), {"loss": value}

    def predict(
        self, parameters: Array, states: Any, pruned: Array | bool = False, key: Array | None = None
    ) -> Prediction:
        nodes = jax.vmap(jax.vmap(self.game.nodes))(states)
        mask = edge_mask(self.game.layout.agents, nodes.shape[2], jnp.broadcast_to(pruned, nodes.shape[1]))
        return self.network().apply(parameters, nodes, mask, key)

    def evaluate(self, state: PredictorState) -> Metrics:
        return self._study(state)[0] | {"parameters": jnp.asarray(1.0 * self.network().size)}

    def tables(self, state: PredictorState) -> dict[str, np.ndarray]:
        """The arrays behind the diagrams."""
        return jax.device_get(jax.jit(lambda self, state: self._study(state)[1])(self, state))

    def diagrams(self, state: PredictorState, key: Array) -> list[Diagram]:
        return forward_models.diagrams(self.tables(state))

    def chances(self, state: PredictorState, steps: Steps) -> Array:
        """The model's predicted probabilities, for an animation to show beside the teachers' actions."""
        if not self._of_actions:
            return super().chances(state, steps)
        return jax.nn.softmax(self.predict(state.weights.parameters, steps.states).outputs).swapaxes(1, 2)

    @property
    def _of_actions(self) -> bool:
        return self.model.predicts == "action"

    @property
    def _prunes(self) -> bool:
        return not self._of_actions and self.model.kind in ("rfm", "feed-forward")

    def _study(self, state: PredictorState) -> tuple[Metrics, dict[str, Array]]:
        """Metrics and tables, from episodes that the model has never seen."""
        game, parts = self.game.for_scoring(), -(-self.scoring_episodes // _EPISODES_AT_ONCE)
        steps, last = self.play(state, self.scoring_key(state), parts * _EPISODES_AT_ONCE, game)

        def predicted(pruned: bool) -> Prediction:
            split = jax.tree.map(
                lambda leaf: leaf.reshape(len(leaf), parts, -1, *leaf.shape[2:]).swapaxes(0, 1), steps.states
            )
            found = jax.lax.map(
                lambda states: self.predict(state.weights.parameters, states, pruned)[:2], split
            )
            return Prediction(*jax.tree.map(merge_outer, found))

        (outputs, norms, _), values = predicted(False), {}
        if self._of_actions:
            metrics, tables = _action_scores(steps, outputs)
            values = {} if norms is None else {"norms": norms}
        else:
            full = state.units.offset + state.units.scale * outputs[..., 0]
            metrics, tables = _return_scores(steps, full)
            if self._prunes:
                alone = state.units.offset + state.units.scale * predicted(True).outputs[..., 0]
                values = {"worth": full - alone}
                metrics["teammate_worth"] = values["worth"].mean(where=steps.live[..., None])
                tables["return_without_teammates"] = _by_step(steps, alone)
        if values and forward_models.on_a_grid(game):
            following = jax.tree.map(
                lambda past, end: jnp.concatenate([past[1:], end[None]]), steps.states, last.states
            )
            tables |= forward_models.event_tables(game, steps.states, following, values)
            if "norms" in values:
                pulls = forward_models.pull_by_rank(game, steps.states, following, values["norms"])
                tables["pull_by_rank"], gaps = pulls.mean(axis=0), pulls[:, 0] - pulls[:, -1]
                metrics |= {"edge_pull": gaps.mean(), "edge_pull_error": gaps.std(ddof=1) / len(gaps) ** 0.5}
        return metrics | {"teacher_return": steps.rewards.sum(axis=0).mean()}, tables


def _returns(steps: Steps) -> Array:
    """[T, E, A]: each agent's undiscounted return in the rest of the episode."""
    flags = (steps.ended, steps.truncated)
    return lambda_returns(steps.rewards, 0 * steps.rewards, *flags, discount=1.0, trace=1.0).swapaxes(1, 2)


def _by_step(steps: Steps, values: Array) -> Array:
    return jnp.sum(values.mean(axis=2) * steps.live, axis=1) / steps.live.sum(axis=1).clip(1)


def _action_scores(steps: Steps, logits: Array) -> tuple[Metrics, dict[str, Array]]:
    """Action 0 is taken to be staying, which is easy to predict and inflates accuracy."""
    actions, live = steps.actions.swapaxes(1, 2), steps.live[..., None]
    right, moving = logits.argmax(axis=-1) == actions, live & (actions != 0)
    perfect = (forward_models.still_perfect(right) & steps.live).mean(axis=1)
    return {
        "score": right.mean(where=live),
        "perfect_rollout": perfect.sum(),
        "moving_accuracy": jnp.sum(right & moving) / moving.sum().clip(1),
        "first_step_accuracy": right[0].mean(),
        "log_loss": -chosen(log_softmax(logits), actions).mean(where=live),
        "repeat_accuracy": (actions == jnp.pad(actions[:-1], ((1, 0), (0, 0), (0, 0)))).mean(where=live),
    }, {"still_perfect": perfect}


def _return_scores(steps: Steps, foreseen: Array) -> tuple[Metrics, dict[str, Array]]:
    """The score is the share of the returns' variance that is explained."""
    returns, live = _returns(steps), steps.live[..., None]
    error, variance = jnp.mean((foreseen - returns) ** 2, where=live), returns.var(where=live)
    metrics = {"score": jnp.where(variance > 0, 1 - error / variance, 0), "return_error": jnp.sqrt(error)}
    return metrics, {
        "return_with_teammates": _by_step(steps, foreseen),
        "true_return": _by_step(steps, returns),
    }
