"""Names and files -> configured games and trainers."""

from jaxmsg.presets.game_specs import GameLike as GameLike
from jaxmsg.presets.game_specs import GameSpec as GameSpec
from jaxmsg.presets.game_specs import MethodLike as MethodLike
from jaxmsg.presets.game_specs import from_source as from_source
from jaxmsg.presets.game_specs import game_spec as game_spec
