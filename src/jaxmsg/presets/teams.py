"""Defaults for n-agent games."""

from typing import Any


def switch_riddle(trainer: Any) -> dict[str, Any]:
    return {}


def colour_digit(trainer: Any) -> dict[str, Any]:
    return {}


def multi_step(trainer: Any) -> dict[str, Any]:
    return {}
