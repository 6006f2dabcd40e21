"""The built-in games, each with its methods and its defaults."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jaxmsg.engine.trainer import Trainer
from jaxmsg.games.reaching_goals import ReachingGoals
from jaxmsg.games.recommendation_letter import RecommendationLetter
from jaxmsg.games.signaling import SignalingGame
from jaxmsg.games.team.digits import ColourDigit, MultiStep
from jaxmsg.games.team.switch_riddle import SwitchRiddle
from jaxmsg.methods.dial.presets import METHODS as DIAL
from jaxmsg.methods.method import Method
from jaxmsg.methods.signaling.presets import METHODS as SIGNALING
from jaxmsg.presets import signaling, teams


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
}


def preset_for(game: Any) -> Preset:
    """A built-in game's own, or one that suits any game of its kind."""
    for preset in GAMES.values():
        if type(game) is preset.game:
            return preset
    return Preset("", SignalingGame, SIGNALING, signaling.own_game)
