"""`check` and `solve`: questions about a game, with no training."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from jaxmsg import presets
from jaxmsg.api.contracts import check_game, check_games
from jaxmsg.core import documents
from jaxmsg.core.errors import InputError, needs_extra
from jaxmsg.core.keys import load
from jaxmsg.engine import runtime
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.games.team.interface import TeamGame

if TYPE_CHECKING:
    from jaxmsg.exact.solution import Solution


def check(game: presets.GameLike, *, set: Mapping[str, Any] | None = None) -> list[str]:
    """Test a game against the contract. Raises InputError at a broken rule; returns what was checked."""
    return check_game(_configured(game, set, SignalingGame, TeamGame)[1])


def solve(game: presets.GameLike, *, set: Mapping[str, Any] | None = None) -> "Solution":
    """Reference returns, the sender's optimum under obedience with a certified bound, and the frontier."""
    from jaxmsg.exact import solution

    spec, rules = _configured(game, set, SignalingGame)
    if not solution.refusal(rules):
        check_games(spec, [rules])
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
        from jaxmsg.games.signaling.pettingzoo_env import SignalingEnv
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
) -> tuple[presets.GameSpec, Any]:
    runtime.prepare()
    spec, changes = presets.game_spec(game), documents.dotted_keys(changes or {})
    if not isinstance(spec.game, kinds):
        raise InputError(f"this needs a signaling game{' or an n-agent game' * (TeamGame in kinds)}")
    for key in changes:
        if not key.startswith("game."):
            raise InputError(f"{key}: only the game's keys, which start with 'game.', apply here")
    return spec, load([spec.configured_game(changes)])[0]
