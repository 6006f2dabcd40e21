"""The check of users' games before they are used."""

from collections.abc import Iterable
from typing import Any

from jaxmsg import presets
from jaxmsg.core.keys import values
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.games.team.contract import check_team_game
from jaxmsg.games.team.interface import TeamGame


def check_game(game: SignalingGame | TeamGame) -> list[str]:
    if isinstance(game, TeamGame):
        return check_team_game(game)
    from jaxmsg.games.signaling import contract  # SciPy is slow to import

    return contract.check_game(game)


def check_games(spec: presets.GameSpec, games: Iterable[Any]) -> None:
    """Rules that disagree with their own tables or sizes would give wrong scores, so this is not optional."""
    if spec.needs_check and isinstance(spec.game, SignalingGame | TeamGame):
        for game in {str(values(game)): game for game in games}.values():
            check_game(game)
