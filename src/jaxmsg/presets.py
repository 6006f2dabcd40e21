"""Names and files -> configured games and trainers."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxmsg import documents
from jaxmsg.engine.trainer import Trainer
from jaxmsg.errors import InputError, blame, unknown
from jaxmsg.games.files import table_game
from jaxmsg.games.loading import class_game, file_digest
from jaxmsg.games.reaching_goals import ReachingGoals
from jaxmsg.games.recommendation_letter import RecommendationLetter
from jaxmsg.games.signaling import SignalingGame
from jaxmsg.games.table import TableGame
from jaxmsg.methods.signaling.presets import DEFAULT_METHOD, METHODS, Method
from jaxmsg.methods.signaling.trainer import SignalingTrainer
from jaxmsg.results.manifest import GameSource
from jaxmsg.settings import configure

GameLike = str | os.PathLike[str] | Mapping[str, Any] | SignalingGame | Trainer


class BuiltIn(NamedTuple):
    summary: str
    game: type[SignalingGame]
    keys: dict[str, Any]


GAMES = {
    "reaching-goals": BuiltIn(
        "a receiver steers a ship; only the sender sees either agent's goal",
        ReachingGoals,
        {"episodes": 64, "receiver.discount": 0.1},
    ),
    "recommendation-letter": BuiltIn(
        "a professor wants every student hired; the recruiter wants only strong ones",
        RecommendationLetter,
        {
            "episodes": 1024,
            "updates": 1500,
            "obedience.threshold": 0.01,
            "obedience.margin": 0,
            "receiver.learning_rate": 6e-3,
        }
        | {
            f"{agent}.{key}": value
            for agent in ("sender", "receiver")
            for key, value in (("width", 16), ("depth", 1))
        },
    ),
}
# Past 5x5 a run meets too few of the states to learn each one apart.
_LARGE_MAP = {"sender.network": "grid"}
# Steps in a batch for other games. It is generous, since the margin that a receiver needs, and so
# the distance from the optimum, falls with its square root.
_BATCH_STEPS = 32_768


class Subject(NamedTuple):
    """What is trained: a game with its methods, or a user's own trainer."""

    source: GameSource
    base: Trainer
    methods: dict[str, Method]
    default_method: str
    needs_check: bool

    def method(self, name: str) -> str:
        if (spelt := name.strip().lower()) not in self.methods:
            raise unknown("method", name, self.methods)
        return spelt

    def trainer(self, method: str, changes: Mapping[str, Any]) -> Trainer:
        """The game's defaults, then the method's, then `changes`."""
        keys = {**self.methods[method].keys, **changes}
        if isinstance(self.base, SignalingTrainer):
            keys = _game_defaults(configure_game(self.base.game, changes)) | keys
        return configure(self.base, keys)


def configure_game(game: SignalingGame, changes: Mapping[str, Any]) -> SignalingGame:
    """`game` with those of `changes` that are keys under `game.`."""
    return configure(game, {key: value for key, value in changes.items() if key.startswith("game.")}, "game.")


def _game_defaults(game: SignalingGame) -> dict[str, Any]:
    for preset in GAMES.values():
        if type(game) is preset.game:
            return preset.keys | (_LARGE_MAP if isinstance(game, ReachingGoals) and game.size > 5 else {})
    with blame(f"{type(game).__name__} has no usable layout"):
        horizon = game.layout.horizon
        batch = {"episodes": max(64, _BATCH_STEPS // horizon)}
    # In a one-step game exploring disturbs no later state, so the receiver can afford much more.
    exploring = {"receiver.exploration": 0.5} if horizon == 1 else {}
    # With a handful of inputs, every ReLU can die on one of them, which leaves its answer stuck.
    return batch | exploring | {"receiver.activation": "tanh"}


def subject(given: GameLike) -> Subject:
    if isinstance(given, Trainer):
        name = type(given).__name__.lower()
        checked = isinstance(given, SignalingTrainer)
        return Subject(GameSource(name=name), given, {name: Method("", {})}, name, checked)
    if isinstance(given, SignalingGame):
        return _signaling(GameSource(name=type(given).__name__), given)
    if isinstance(given, Mapping):
        with blame("the game's tables"):
            plain = json.loads(json.dumps(dict(given), default=lambda array: array.tolist()))
        return from_source(GameSource(name="game", tables=documents.unique_keys(plain.items())))
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"a game is a name, a path, a dict of tables or a SignalingGame instance, not {given!r}"
        )

    text = os.fspath(given)
    file, _, name = text.rpartition(":")
    if file.lower().endswith(".py"):
        path = Path(file).expanduser().resolve()
        return from_source(GameSource(name=name, path=str(path), sha256=file_digest(path)))
    path = Path(text).expanduser()
    if path.suffix.lower() == ".py":
        raise InputError(f"name the game's class too, as in {text}:MyGame")
    if path.suffix.lower() in (".toml", ".json"):
        tables = documents.parse(path)
        with blame(str(path)):
            game = table_game(tables)
        return _signaling(GameSource(name=path.stem, tables=documents.unique_keys(tables.items())), game)
    if path.is_file():
        raise InputError(f"{text}: a game file's name must end in .toml or .json")
    return from_source(GameSource(name=text.strip().lower(), built_in=True))


def from_source(source: GameSource) -> Subject:
    """The game that a run folder names."""
    if source.built_in:
        if source.name not in GAMES:
            raise unknown("game", source.name, GAMES)
        return _signaling(source, GAMES[source.name].game())
    if source.tables is not None:
        return _signaling(source, table_game(source.tables))
    if source.path is None:
        raise InputError(f"{source.name} was a Python object; pass it again as game= in Python")
    if file_digest(Path(source.path)) != source.sha256:
        raise InputError(f"{source.path} has changed since training; restore it, or pass game= in Python")
    return _signaling(source, class_game(Path(source.path), source.name))


def _signaling(source: GameSource, game: SignalingGame) -> Subject:
    tested = type(game) in (TableGame, *(preset.game for preset in GAMES.values()))
    return Subject(source, SignalingTrainer(game=game), METHODS, DEFAULT_METHOD, not tested)
