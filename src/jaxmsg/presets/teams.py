"""Defaults for n-agent games."""

from typing import Any

from jaxmsg.errors import blame
from jaxmsg.methods.rfm.predictor import PredictorTrainer

_BATCH_STEPS = 512


def switch_riddle(trainer: Any) -> dict[str, Any]:
    return {}


def colour_digit(trainer: Any) -> dict[str, Any]:
    return {}


def multi_step(trainer: Any) -> dict[str, Any]:
    return {}


def levers(trainer: Any) -> dict[str, Any]:
    return {"episodes": 256, "updates": 4000, "scoring_episodes": 8192}


def pistonball(trainer: Any) -> dict[str, Any]:
    return {"segment": 16, "updates": 1000, "evaluations": 10, "scoring_episodes": 1024}


def relay(trainer: Any) -> dict[str, Any]:
    return {"episodes": 256, "updates": 500, "messages.rounds": trainer.game.agents - 1}


def navigation(trainer: Any) -> dict[str, Any]:
    return _on_a_grid(trainer, {"updates": 1000})


def coin_game(trainer: Any) -> dict[str, Any]:
    return _on_a_grid(trainer, {"updates": 3000, "agent.discount": 1})


def stag_hunt(trainer: Any) -> dict[str, Any]:
    return _on_a_grid(trainer, {"updates": 2000})


def _on_a_grid(trainer: Any, learning: dict[str, Any]) -> dict[str, Any]:
    return (
        {"updates": 2000} if isinstance(trainer, PredictorTrainer) else learning | {"scoring_episodes": 1024}
    )


def own_game(trainer: Any) -> dict[str, Any]:
    with blame(f"{type(trainer.game).__name__} has no usable layout"):
        horizon = trainer.game.layout.horizon
    if isinstance(trainer, PredictorTrainer):
        return {}
    return {"episodes": max(32, _BATCH_STEPS // horizon)}
