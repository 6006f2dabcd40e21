"""A team that plays and does not learn."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmsg.core.keys import keys
from jaxmsg.core.settings import Settings, setting
from jaxmsg.core.trainer import Prerequisite, Trainer
from jaxmsg.games.team.interface import TeamGame, observation_shape
from jaxmsg.learning.distributions import choose_legal
from jaxmsg.learning.models import Model
from jaxmsg.learning.stacked_model import StackedModel
from jaxmsg.methods.team.reasoner import Reasoner
from jaxmsg.methods.team.rollout import Turn, by_agent

_NAMES = ("none", "script", "train")


class Teachers(Settings):
    source: str = setting("train", "train (a2c, for each seed), script, none, or a run folder of a2c")
    updates: int | None = setting(
        None, "updates that the teachers are trained for; auto: a2c's default", ge=1, le=10**9
    )
    greedy: bool = setting(True, "whether trained teachers take their likeliest action")
    parameters: Array | None = None
    _hidden: tuple[int, ...] = ()

    def loaded(self) -> Self:
        name = self.source.strip().lower()
        return self.replace(source=name if name in _NAMES else str(Path(self.source).expanduser().resolve()))

    def prerequisite(self, trainer: Any) -> Prerequisite | None:
        """The a2c runs that must be trained or loaded before `trainer` can use these teachers."""
        if self.source in ("none", "script"):
            return None
        game = json.loads(json.dumps({key.name: key.value for key in keys(trainer.game, "game.")}))

        def extract(values: Mapping[str, Any], states: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
            hidden = [values["agent.width"]] * values["agent.depth"]
            return {"parameters": [state["weights:parameters"] for state in states], "hidden": hidden}

        def holding(parameters: np.ndarray, hidden: Sequence[int]) -> Trainer:
            return trainer.replace(teachers=self.replace(parameters=parameters, _hidden=tuple(hidden)))

        return Prerequisite(
            method="a2c",
            keys=game | ({"updates": self.updates} if self.updates else {}),
            folder=None if self.source == "train" else self.source,
            required=game | {"teachers.source": "none"},
            identity=[game, self.source, self.updates],
            extract=extract,
            supply=lambda arrays, place: holding(arrays["parameters"][place], arrays["hidden"].tolist()),
            stand_in=lambda: holding(np.zeros((1, _model(trainer.game, (1,)).size), np.float32), [1]),
        )

    def actions(self, game: TeamGame, turn: Turn) -> Array:
        if self.source == "script":
            return by_agent(game.script, turn.states)
        parameters = jnp.asarray(self.parameters)
        call = StackedModel(_model(game, self._hidden), len(parameters)).caller(parameters)
        logits = call("__call__", by_agent(game.observe, turn.states))
        return choose_legal(logits, turn.legal, None if self.greedy else turn.uniform)


def _model(game: TeamGame, hidden: tuple[int, ...]) -> Model:
    network = Reasoner(game.layout.observation_sizes, hidden, 0, game.layout.actions)
    return Model(network, observation_shape(game), optax.identity())
