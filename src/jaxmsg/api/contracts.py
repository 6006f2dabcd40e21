"""The check of users' games before they are used."""

from collections.abc import Iterable
from typing import Any

from jaxmsg import presets
from jaxmsg.games.signaling import SignalingGame
from jaxmsg.games.team.contract import check_team_game
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.settings import values


def check_game(game: SignalingGame | TeamGame) -> list[str]:
    if isinstance(game, TeamGame):
        return check_team_game(game)
    from jaxmsg.exact import contract  # SciPy is slow to import

    return contract.check_game(game)


def check_games(subject: presets.Subject, games: Iterable[Any]) -> None:
    """Rules that disagree with their own tables or sizes would give wrong scores, so this is not optional."""
    if subject.needs_check and isinstance(subject.game, SignalingGame | TeamGame):
        for game in {str(values(game)): game for game in games}.values():
            check_game(game)
