"""The built-in games, each with its methods and its defaults."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jaxmsg.core.trainer import Trainer
from jaxmsg.games.referential import Referential
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.games.signaling.reaching_goals import ReachingGoals
from jaxmsg.games.signaling.recommendation_letter import RecommendationLetter
from jaxmsg.games.team.coin_game import CoinGame
from jaxmsg.games.team.digits import ColourDigit, MultiStep
from jaxmsg.games.team.interface import TeamGame, offers
from jaxmsg.games.team.levers import Levers
from jaxmsg.games.team.navigation import Navigation
from jaxmsg.games.team.pistonball import Pistonball
from jaxmsg.games.team.relay import Relay
from jaxmsg.games.team.stag_hunt import StagHunt
from jaxmsg.games.team.switch_riddle import SwitchRiddle
from jaxmsg.presets import signaling, teams
from jaxmsg.presets.methods import COMMNET, DIAL, INFOPG, REFERENTIAL, RFM, SIGNALING, Method


class Preset(NamedTuple):
    """`tuned` gives the keys that suit this game, for a trainer of one of its methods."""

    summary: str
    game: Any
    methods: Mapping[str, Method]
    tuned: Callable[[Any], dict[str, Any]] = lambda trainer: {}

    def defaults(self, trainer: Trainer) -> dict[str, Any]:
        kinds: Any = tuple(method.trainer for method in self.methods.values())
        return self.tuned(trainer) if isinstance(trainer, kinds) else {}


GAMES = {
    "reaching-goals": Preset(
        "steer a ship to goals that only the sender sees", ReachingGoals, SIGNALING, signaling.reaching_goals
    ),
    "recommendation-letter": Preset(
        "get every student hired, not only strong ones",
        RecommendationLetter,
        SIGNALING,
        signaling.recommendation_letter,
    ),
    "switch-riddle": Preset("tell when all have been in a room", SwitchRiddle, DIAL, teams.switch_riddle),
    "colour-digit": Preset("send one bit about a coloured digit", ColourDigit, DIAL, teams.colour_digit),
    "multi-step-mnist": Preset("send a digit in four bits", MultiStep, DIAL, teams.multi_step),
    "levers": Preset("strangers must all pull different levers", Levers, COMMNET, teams.levers),
    "referential": Preset("a population agrees on names for things", Referential, REFERENTIAL),
    "pistonball": Preset("pistons roll a ball to the left wall", Pistonball, INFOPG, teams.pistonball),
    "relay": Preset("pass a symbol along a row of agents", Relay, INFOPG, teams.relay),
    "navigation": Preset("cover every tile", Navigation, RFM, teams.navigation),
    "coin-game": Preset("gather the colours that the two agents know", CoinGame, RFM, teams.coin_game),
    "stag-hunt": Preset("pick apples alone, or catch stags together", StagHunt, RFM, teams.stag_hunt),
}


def preset_for(game: Any) -> Preset:
    """A built-in game's own, or one that suits any game of its kind."""
    for preset in GAMES.values():
        if type(game) is preset.game or (preset.game is Referential and isinstance(game, Referential)):
            return preset
    if isinstance(game, TeamGame):
        watched = RFM if offers(game, "nodes") else {"a2c": RFM["a2c"]}
        return Preset(
            "", TeamGame, INFOPG | DIAL | COMMNET | {"silent": INFOPG["silent"]} | watched, teams.own_game
        )
    return Preset("", SignalingGame, SIGNALING, signaling.own_game)
