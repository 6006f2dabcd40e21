"""Names and files -> configured games and trainers."""

from jaxmsg.presets.subjects import GameLike as GameLike
from jaxmsg.presets.subjects import MethodLike as MethodLike
from jaxmsg.presets.subjects import Subject as Subject
from jaxmsg.presets.subjects import from_source as from_source
from jaxmsg.presets.subjects import subject as subject
