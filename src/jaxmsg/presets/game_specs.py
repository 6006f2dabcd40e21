"""From what a user names to a game and its methods."""

import dataclasses
import json
import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from jaxmsg.core import documents
from jaxmsg.core.errors import InputError, blame, unknown
from jaxmsg.core.keys import chosen_keys, configure, keys, parts, with_parts
from jaxmsg.core.settings import Settings
from jaxmsg.core.trainer import Trainer
from jaxmsg.games.signaling.files import table_game
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.games.signaling.table import TableGame
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.presets.built_in import GAMES, preset_for
from jaxmsg.presets.methods import Method
from jaxmsg.presets.python_files import defined_in, python_source
from jaxmsg.results.manifest import Source

GameLike = str | os.PathLike[str] | Mapping[str, Any] | Settings
MethodLike = str | type[Trainer]


class GameSpec(NamedTuple):
    """What is trained: a game with its methods, the first being the default, or a trainer with no game.

    `sources` says where a user's own methods came from.
    """

    source: Source
    game: Any
    methods: Mapping[str, Method]
    sources: Mapping[str, Source] = {}
    has_defaults: bool = True

    @property
    def needs_check(self) -> bool:
        return type(self.game) not in (TableGame, type(None), *(preset.game for preset in GAMES.values()))

    def offering(self, given: MethodLike | Source | None) -> tuple["GameSpec", str]:
        """A method's name, and this spec with that method among its own."""
        if given is None:
            return self, next(iter(self.methods))
        if isinstance(given, type):
            source, trainer = Source(name=given.__name__), given
        elif (found := given if isinstance(given, Source) else python_source(str(given).strip())) is not None:
            source, trainer = found, defined_in(found)
        elif (name := str(given).strip().lower()) in self.methods:
            return self, name
        else:
            raise unknown(f"method for {self.source.name}:", str(given), self.methods)
        if not (isinstance(trainer, type) and issubclass(trainer, Trainer)):
            raise InputError(f"the method {source.name} is not a subclass of jaxmsg.Trainer")
        with blame(f"{source.name}(game=...) could not be created"):
            trainer(game=self.game)  # type: ignore[call-arg]
        if (name := source.name.lower()) in self.methods and self.methods[name].trainer is not trainer:
            raise InputError(f"another method is called {name}; give {source.name} a different name")
        methods = {**self.methods, name: Method("", trainer)}
        return self._replace(methods=methods, sources={**self.sources, name: source}), name

    def configured_game(self, changes: Mapping[str, Any]) -> Any:
        """The game with those of `changes` that are keys under `game.`."""
        own = {key: value for key, value in changes.items() if key.startswith("game.")}
        return configure(self.game, own, "game.")

    def trainer(self, method: str, changes: Mapping[str, Any], optional: Container[str] = ()) -> Trainer:
        """The game's defaults for this kind of trainer, then the method's keys, then `changes`.

        Whatever a user's own class or part sets beats those defaults.
        """
        base, defaults = self.methods[method].trainer(game=self.game), {}
        if self.has_defaults:
            game = self.configured_game(changes)
            defaults = preset_for(game).defaults(base.replace(game=game))
        chosen = set(chosen_keys(base)) if method in self.sources else set()
        defaults = (_inherited(base) if method in self.sources else {}) | defaults
        for key, prefix, part in parts(with_parts(base, changes)):
            chosen.update(chosen_keys(part, prefix) if key in changes else ())
        defaults = {key: value for key, value in defaults.items() if key not in chosen}
        merged = {**defaults, **self.methods[method].keys, **changes}
        return configure(
            base, merged, optional=[key for key in merged if key in optional or key not in changes]
        )


def _inherited(trainer: Trainer) -> dict[str, Any]:
    """The defaults in the groups of the trainer of ours that a user's extends, which may replace a group."""
    ours: Any = next(kind for kind in type(trainer).__mro__ if kind.__module__.startswith("jaxmsg."))
    groups = [field for field in dataclasses.fields(ours) if isinstance(field.default, Settings)]
    return {
        key.name: key.value
        for group in groups
        for key in keys(cast(Settings, group.default), f"{group.name}.")
    }


def game_spec(given: GameLike) -> GameSpec:
    if isinstance(given, Trainer):
        name = type(given).__name__.lower()
        methods = {name: Method("", lambda game: given)}
        return GameSpec(Source(name=name), getattr(given, "game", None), methods, has_defaults=False)
    if isinstance(given, Settings):
        return _playing(Source(name=type(given).__name__), given)
    if isinstance(given, Mapping):
        with blame("the game's tables"):
            plain = json.loads(json.dumps(dict(given), default=lambda array: array.tolist()))
        return _playing(Source(name="game", tables=documents.unique_keys(plain.items())), table_game(plain))
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"a game is a name, a path, a dict of tables or an instance of a game, not {given!r}"
        )

    text = os.fspath(given)
    if source := python_source(text):
        return from_source(source)
    path = Path(text).expanduser()
    if path.suffix.lower() in (".toml", ".json"):
        tables = documents.parse(path)
        with blame(str(path)):
            game = table_game(tables)
        return _playing(Source(name=path.stem, tables=documents.unique_keys(tables.items())), game)
    if path.is_file():
        raise InputError(f"{text}: a game file's name must end in .toml or .json")
    return from_source(Source(name=text.strip().lower(), built_in=True))


def from_source(source: Source) -> GameSpec:
    """The game that a run folder names."""
    if source.built_in:
        if source.name not in GAMES:
            raise unknown("game", source.name, GAMES)
        return _playing(source, GAMES[source.name].game())
    if source.tables is not None:
        return _playing(source, table_game(source.tables, saved=True))
    defined = defined_in(source)
    with blame(f"{source.name} could not be created"):
        game = defined() if isinstance(defined, type) else defined
    return _playing(source, game)


def _playing(source: Source, game: Any) -> GameSpec:
    if not isinstance(game, (SignalingGame, TeamGame, *(preset.game for preset in GAMES.values()))):
        raise InputError(f"{source.name} is neither a jaxmsg.SignalingGame nor a jaxmsg.TeamGame")
    return GameSpec(source, game, preset_for(game).methods)
