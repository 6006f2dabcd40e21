"""Learned communication and information design between RL agents, in JAX."""

import functools
from typing import Any

import lazy_loader

from jaxmsg.core.errors import InputError as InputError

# __init__.pyi lists the public names. Each is imported on first use, so that `--help` does not wait for JAX.
_import, __dir__, _NAMES = lazy_loader.attach_stub(__name__, __file__)
# `list` is left out, so that a star import does not hide the built-in.
__all__ = [name for name in _NAMES if name != "list"]


@functools.cache
def __getattr__(name: str) -> Any:
    """A public class or function. Functions turn JAX's 64-bit mode off while they run, in their thread."""
    if name not in _NAMES:
        raise AttributeError(f"module 'jaxmsg' has no attribute {name!r}")
    import jax

    with jax.enable_x64(False):  # a module may make arrays as it is imported
        found = _import(name)
    if isinstance(found, type):
        return found

    @functools.wraps(found)
    def call(*arguments: Any, **options: Any) -> Any:
        with jax.enable_x64(False):
            return found(*arguments, **options)

    call.__module__, call.__qualname__ = __name__, name  # where pickle looks for it
    globals()[name] = call  # some versions of the loader have put the bare function there
    return call
