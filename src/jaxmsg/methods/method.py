"""A named method."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jaxmsg.engine.trainer import Trainer


class Method(NamedTuple):
    """`trainer(game=...)` makes the trainer, and `keys` are what the name changes in it."""

    summary: str
    trainer: Callable[..., Trainer]
    keys: Mapping[str, Any] = {}
