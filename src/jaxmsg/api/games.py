"""`list`, `check` and `solve`: questions about a game, with no training."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from jaxmsg import documents, presets
from jaxmsg.api.contracts import check_game, check_games
from jaxmsg.engine import runtime
from jaxmsg.errors import InputError, needs_extra
from jaxmsg.games.signaling import SignalingGame
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.presets.built_in import GAMES
from jaxmsg.settings import keys, load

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


def catalogue(game: presets.GameLike | None = None, method: presets.MethodLike | None = None) -> Catalogue:
    """The built-in games; for one game, its methods, and one method's keys with defaults and meanings."""
    runtime.prepare()
    games, methods, rows = GAMES, {}, []
    if game is not None:
        subject, name = presets.subject(game).offering(method)
        games, methods = {}, dict(subject.methods)
        for key in keys(subject.trainer(name, {})):
            choices = f" ({', '.join(key.choices)})" if key.choices else ""
            rows.append((key.name, "auto" if key.value is None else key.value, key.meaning + choices))
    return Catalogue(
        pd.DataFrame(
            [(name, preset.summary, ", ".join(preset.methods)) for name, preset in games.items()],
            columns=["game", "about", "methods"],
        ),
        pd.DataFrame(
            [(name, preset.summary) for name, preset in methods.items()], columns=["method", "about"]
        ),
        pd.DataFrame(rows, columns=["key", "default", "meaning"], dtype=object),
    )


def check(game: presets.GameLike, *, set: Mapping[str, Any] | None = None) -> list[str]:
    """Test a game against the contract. Raises InputError at a broken rule; returns what was checked."""
    return check_game(_configured(game, set, SignalingGame, TeamGame)[1])


def solve(game: presets.GameLike, *, set: Mapping[str, Any] | None = None) -> "Solution":
    """Reference returns, the sender's optimum under obedience with a certified bound, and the frontier."""
    from jaxmsg.exact import solution

    subject, rules = _configured(game, set, SignalingGame)
    if not solution.refusal(rules):
        check_games(subject, [rules])
    return solution.solve(rules)


def pettingzoo_env(
    game: presets.GameLike,
    *,
    set: Mapping[str, Any] | None = None,
    render_mode: str | None = None,
    bits: int = 0,
) -> Any:
    """A signaling game as a PettingZoo AEC environment, or an n-agent game as a parallel one.

    `bits` gives each agent of an n-agent game a message of that size.
    """
    try:
        from jaxmsg.games.pettingzoo_env import SignalingEnv
        from jaxmsg.games.team.pettingzoo_env import TeamEnv
    except ImportError:
        raise needs_extra("a PettingZoo environment", "pettingzoo") from None
    rules = _configured(game, set, SignalingGame, TeamGame)[1]
    if bits < 0 or (bits and not isinstance(rules, TeamGame)):
        raise InputError(f"bits={bits}: must be at least 0, and a signaling game has its own signals")
    return (
        TeamEnv(rules, render_mode, bits) if isinstance(rules, TeamGame) else SignalingEnv(rules, render_mode)
    )


def _configured(
    game: presets.GameLike, changes: Mapping[str, Any] | None, *kinds: type
) -> tuple[presets.Subject, Any]:
    runtime.prepare()
    subject, changes = presets.subject(game), documents.dotted_keys(changes or {})
    if not isinstance(subject.game, kinds):
        raise InputError(f"this needs a signaling game{' or an n-agent game' * (TeamGame in kinds)}")
    for key in changes:
        if not key.startswith("game."):
            raise InputError(f"{key}: only the game's keys, which start with 'game.', apply here")
    return subject, load([subject.configured_game(changes)])[0]
