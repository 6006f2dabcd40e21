"""Defaults for n-agent games."""

from typing import Any

from jaxmsg.core.errors import blame
from jaxmsg.methods.team.dial.trainer import QTrainer
from jaxmsg.methods.team.rfm.predictor import PredictorTrainer

# Steps in a batch for users' games.
_BATCH_STEPS = 512
# Only the last action is paid, so exploring costs nothing and nothing is gained by a trace.
_DIGITS = {
    "agent.batch_norm": True,
    "agent.clock": "timed",
    "agent.exploration": 1,
    "agent.final_exploration": 0.3,
    "agent.learning_rate": 3e-3,
    "agent.trace": 0,
    "channel.noise": 0.5,
    "channel.final_noise": 2,
    "episodes": 128,
    "scoring_episodes": 8192,
    "evaluations": 10,
}


def switch_riddle(trainer: Any) -> dict[str, Any]:
    if trainer.game.agents <= 3:
        return {"episodes": 128, "updates": 2000}
    # Teammates' random tells make waiting look worse than it is, so learning must outlast exploring.
    calm = {"agent.exploration_decay": 2, "agent.final_exploration": 0.01, "agent.anneal": 0.85}
    return calm | {"episodes": 128, "updates": 8000, "scoring_episodes": 16_384, "evaluations": 10}


def colour_digit(trainer: Any) -> dict[str, Any]:
    return _DIGITS | {"updates": 1500}


def multi_step(trainer: Any) -> dict[str, Any]:
    return _DIGITS | {"updates": 3000, "agent.width": 64}


def levers(trainer: Any) -> dict[str, Any]:
    return {"episodes": 256, "updates": 5000, "scoring_episodes": 8192}


def pistonball(trainer: Any) -> dict[str, Any]:
    sizes = {"segment": 16, "updates": 500, "evaluations": 5, "scoring_episodes": 512}
    return sizes | {"standardise": False}  # its rewards come scaled


def relay(trainer: Any) -> dict[str, Any]:
    return {"episodes": 256, "updates": 500, "evaluations": 10, "messages.rounds": trainer.game.agents - 1}


def navigation(trainer: Any) -> dict[str, Any]:
    return {"updates": 1000}


def coin_game(trainer: Any) -> dict[str, Any]:
    if isinstance(trainer, PredictorTrainer):
        return {"updates": 4000}  # a hidden colour takes long to learn to infer
    return {"updates": 2000, "agent.discount": 1}


def stag_hunt(trainer: Any) -> dict[str, Any]:
    return {"updates": 1000}


def own_game(trainer: Any) -> dict[str, Any]:
    with blame(f"{type(trainer.game).__name__} has no usable layout"):
        horizon, truncated = trainer.game.layout.horizon, trainer.game.layout.truncated
    if isinstance(trainer, PredictorTrainer):
        return {}
    # A game that may go on for ever has no finite values without a discount.
    discount = {"agent.discount": 0.95} if truncated and isinstance(trainer, QTrainer) else {}
    return {"episodes": max(32, _BATCH_STEPS // horizon)} | discount
