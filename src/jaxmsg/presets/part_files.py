"""Parts that are given as path.py:Name, and finding a saved run's parts again."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxmsg.core.errors import InputError
from jaxmsg.core.keys import keys
from jaxmsg.core.parts import is_registered, register
from jaxmsg.core.trainer import Trainer
from jaxmsg.presets.python_files import defined_in, python_source
from jaxmsg.results.manifest import Source

IN_A_FILE = re.compile(r"(?i).*\.py(:\w+)?\s*")


def register_file(value: Any, sources: dict[str, Source]) -> Any:
    """A key's value, or if that is in a file, the name that it now has there and in `sources`."""
    if not (
        isinstance(value, str) and IN_A_FILE.fullmatch(value) and (source := python_source(value.strip()))
    ):
        return value
    name = f"{Path(str(source.path)).name}:{source.name}"
    if sources.setdefault(name, source) != source:
        raise InputError(f"two different files are given as {name}; rename one of them")
    register(defined_in(source), name)
    return name


def require_parts(trainer: Trainer, saved: Mapping[str, Any], sources: Mapping[str, Source]) -> None:
    """Make the parts that `saved` values name known again, or say how to."""
    for key in (key for key in keys(trainer) if key.chooses_part):
        if (name := saved.get(key.name, key.value)) in sources:
            register(defined_in(sources[name]), name)
        elif name not in (key.value, *key.choices) and not is_registered(name):
            raise InputError(
                f"{key.name} was the Python object {name}; in Python, first call "
                f"jaxmsg.register(that_object, {name!r})"
            )
