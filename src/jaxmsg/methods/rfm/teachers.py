"""A team that plays and does not learn."""

from pathlib import Path
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmsg.games.team.interface import TeamGame, observation_shape
from jaxmsg.learning.crew import Crew
from jaxmsg.learning.distributions import choose_legal
from jaxmsg.learning.models import Model
from jaxmsg.methods.team.reasoner import Reasoner
from jaxmsg.methods.team.rollout import Turn, by_agent
from jaxmsg.settings import Settings, setting

_NAMES = ("none", "script", "train")


class Teachers(Settings):
    source: str = setting("train", "train (a2c, for each seed), script, none, or a run folder of a2c")
    updates: int | None = setting(
        None, "of teachers that are trained; auto: as a2c's default", ge=1, le=10**9
    )
    greedy: bool = setting(True, "whether trained teachers take their likeliest action")
    parameters: Array | None = None
    _hidden: tuple[int, ...] = ()

    def loaded(self) -> Self:
        name = self.source.strip().lower()
        return self.replace(source=name if name in _NAMES else str(Path(self.source).expanduser().resolve()))

    @property
    def need_weights(self) -> bool:
        return self.source not in ("none", "script")

    def holding(self, parameters: Any, hidden: tuple[int, ...]) -> Self:
        return self.replace(parameters=parameters, _hidden=hidden)

    def blank(self, game: TeamGame) -> Self:
        return self.holding(np.zeros((1, _model(game, (1,)).size), np.float32), (1,))

    def actions(self, game: TeamGame, turn: Turn) -> Array:
        if self.source == "script":
            return by_agent(game.script, turn.states)
        parameters = jnp.asarray(self.parameters)
        call = Crew(_model(game, self._hidden), len(parameters)).caller(parameters)
        logits = call("__call__", by_agent(game.observe, turn.states))
        return choose_legal(logits, turn.legal, None if self.greedy else turn.uniform)


def _model(game: TeamGame, hidden: tuple[int, ...]) -> Model:
    network = Reasoner(game.layout.observation_sizes, hidden, 0, game.layout.actions)
    return Model(network, observation_shape(game), optax.identity())
