"""Learned communication and information design between RL agents, in JAX."""

import functools
import importlib
from typing import Any

from jaxmsg.errors import InputError as InputError

# Imported on first use, so that `jaxmsg --help` does not wait for JAX.
_HOMES = {
    "api.training": ("train", "resume"),
    "api.games": ("check", "solve", "pettingzoo_env"),
    "api.folders": ("load", "export", "report", "sync"),
    "api.agents": ("restore", "render"),
    "api.credibility": ("credibility", "crossplay"),
    "results.dashboard": ("dashboard",),
    "results.results": ("Results",),
    "engine.runtime": ("prepare",),
    "engine.hosts": ("join_hosts",),
    "engine.trainer": ("Trainer",),
    "games.signaling": ("SignalingGame", "FiniteGame", "Layout", "Names", "Transitions"),
    "games.team.interface": ("TeamGame", "TeamLayout"),
    "methods.signaling.trainer": ("SignalingTrainer",),
    "methods.team.trainer": ("TeamTrainer",),
    "methods.team.rollout": ("Policy",),
    "methods.team.actor_critic": ("ActorCritic",),
    "methods.dial.trainer": ("QTrainer",),
    "methods.commnet.trainer": ("CommNetTrainer",),
    "methods.infopg.trainer": ("InfoPGTrainer",),
    "methods.referential.trainer": ("PopulationTrainer",),
    "methods.rfm.a2c": ("A2CTrainer",),
    "methods.rfm.predictor": ("PredictorTrainer",),
    "settings": ("Settings", "setting"),
}
_PUBLIC = {name: (home, name) for home, names in _HOMES.items() for name in names}
_PUBLIC["list"] = ("api.games", "catalogue")
# `list` is left out, so that a star import does not hide the built-in.
__all__ = ["InputError", *(name for name in _PUBLIC if name != "list")]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'jaxmsg' has no attribute {name!r}")
    return _in_32_bits(name)


@functools.cache
def _in_32_bits(name: str) -> Any:
    """A public class or function. Functions turn JAX's 64-bit mode off while they run, in their thread."""
    import jax

    home, attribute = _PUBLIC[name]
    with jax.enable_x64(False):  # a module may make arrays as it is imported
        found = getattr(importlib.import_module(f"jaxmsg.{home}"), attribute)
    if isinstance(found, type):
        return found

    @functools.wraps(found)
    def call(*arguments: Any, **options: Any) -> Any:
        with jax.enable_x64(False):
            return found(*arguments, **options)

    call.__module__, call.__qualname__ = __name__, name  # where pickle looks for it
    return call


def __dir__() -> Any:
    return [*__all__, "list"]
