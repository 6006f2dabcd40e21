"""`list`, `check` and `solve`: questions about a game, with no training."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from jaxmsg import documents, presets
from jaxmsg.api.subjects import check_games
from jaxmsg.engine import runtime
from jaxmsg.errors import InputError
from jaxmsg.methods.signaling.trainer import SignalingTrainer
from jaxmsg.settings import keys

if TYPE_CHECKING:
    from jaxmsg.exact.solution import Solution


class Catalogue(NamedTuple):
    """Tables of games and methods, and for one game, of its keys."""

    games: pd.DataFrame
    methods: pd.DataFrame
    keys: pd.DataFrame

    def __repr__(self) -> str:
        return "\n\n".join(_left_aligned(table) for table in self if not table.empty)


def _left_aligned(table: pd.DataFrame) -> str:
    padded = {
        name: f"{{:<{max(len(name), table[name].astype(str).str.len().max())}}}".format for name in table
    }
    text = table.astype(str).to_string(index=False, justify="left", formatters=padded)
    return "\n".join(line.rstrip() for line in text.splitlines())


def catalogue(game: presets.GameLike | None = None, method: str | None = None) -> Catalogue:
    """The built-in games and the methods; for one game, every key with its default and its meaning."""
    runtime.prepare()
    games, methods, rows = presets.GAMES, presets.METHODS, []
    if game is not None:
        subject = presets.subject(game)
        games, methods = {}, subject.methods
        for key in keys(subject.trainer(subject.method(method or subject.default_method), {})):
            choices = f" ({', '.join(key.choices)})" if key.choices else ""
            rows.append((key.name, "auto" if key.value is None else key.value, key.meaning + choices))
    return Catalogue(
        pd.DataFrame([(name, preset.summary) for name, preset in games.items()], columns=["game", "about"]),
        pd.DataFrame(
            [(name, preset.summary) for name, preset in methods.items()], columns=["method", "about"]
        ),
        pd.DataFrame(rows, columns=["key", "default", "meaning"], dtype=object),
    )


def check(game: presets.GameLike, *, set: Mapping[str, Any] | None = None) -> list[str]:
    """Test a game against the contract. Raises InputError at a broken rule; returns what was checked."""
    from jaxmsg.exact.contract import check_game

    return check_game(_configured(game, set)[1].game)


def solve(game: presets.GameLike, *, set: Mapping[str, Any] | None = None) -> "Solution":
    """Reference returns, the sender's optimum under obedience with a certified bound, and the frontier."""
    from jaxmsg.exact import solution

    subject, trainer = _configured(game, set)
    if not solution.refusal(trainer.game):
        check_games(subject, [trainer])
    return solution.solve(trainer.game)


def pettingzoo_env(
    game: presets.GameLike, *, set: Mapping[str, Any] | None = None, render_mode: str | None = None
) -> Any:
    """The game as a PettingZoo AEC environment."""
    try:
        from jaxmsg.games.pettingzoo_env import SignalingEnv
    except ImportError:
        raise InputError('this needs an extra: pip install ".[pettingzoo]" in the jaxmsg folder') from None
    return SignalingEnv(_configured(game, set)[1].game, render_mode)


def _configured(
    game: presets.GameLike, changes: Mapping[str, Any] | None
) -> tuple[presets.Subject, SignalingTrainer]:
    runtime.prepare()
    subject, changes = presets.subject(game), documents.dotted_keys(changes or {})
    if not isinstance(subject.base, SignalingTrainer):
        raise InputError("this needs a signaling game")
    for key in changes:
        if not key.startswith("game."):
            raise InputError(f"{key}: only the game's keys, which start with 'game.', apply here")
    return subject, subject.base.replace(game=presets.configure_game(subject.base.game, changes))
