"""Defaults for signaling games."""

from typing import Any

from jaxmsg.core.errors import blame

# Steps in a batch for users' games. It is generous, since the margin that a receiver needs, and so
# the distance from the optimum, falls with its square root.
_BATCH_STEPS = 32_768


def reaching_goals(trainer: Any) -> dict[str, Any]:
    # Past 5x5 a run meets too few of the states to learn each one apart.
    large = {"sender.network": "grid"} if trainer.game.size > 5 else {}
    return {"episodes": 64, "receiver.discount": 0.1} | large


def recommendation_letter(trainer: Any) -> dict[str, Any]:
    return {
        "episodes": 1024,
        "updates": 1500,
        "obedience.threshold": 0.01,
        "obedience.margin": 0,
        "receiver.learning_rate": 6e-3,
        "sender.width": 16,
        "sender.depth": 1,
        "receiver.width": 16,
        "receiver.depth": 1,
    }


def own_game(trainer: Any) -> dict[str, Any]:
    with blame(f"{type(trainer.game).__name__} has no usable layout"):
        horizon = trainer.game.layout.horizon
        batch = {"episodes": max(64, _BATCH_STEPS // horizon)}
    # In a one-step game exploring disturbs no later state, so the receiver can afford much more.
    exploring = {"receiver.exploration": 0.5} if horizon == 1 else {}
    # With a handful of inputs, every ReLU can die on one of them, which leaves its answer stuck.
    return batch | exploring | {"receiver.activation": "tanh"}
