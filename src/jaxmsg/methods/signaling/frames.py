"""One played episode as frames for an animation."""

import functools

import jax
import numpy as np

from jaxmsg.engine.trainer import Choice, Frame
from jaxmsg.games.signaling import SignalingGame
from jaxmsg.methods.signaling.rollout import Batch

_MOST_FRAMES = 200
_ONE_STEP_EPISODES = 12


def episodes_to_show(game: SignalingGame) -> int:
    """A one-step episode would be a still picture, so several are shown in turn."""
    return _ONE_STEP_EPISODES if game.layout.horizon == 1 else 1


def frames(game: SignalingGame, batch: Batch, schemes: jax.Array, responses: jax.Array) -> list[Frame]:
    """`schemes` is [T, E, signals] and `responses` [O, signals, A]."""
    steps, scheme = jax.tree.map(lambda leaf: np.reshape(leaf, (-1, *leaf.shape[2:])), (batch, schemes))
    signals = [str(signal) for signal in range(scheme.shape[-1])]
    actions = game.names.actions or [str(action) for action in range(game.layout.actions)]
    unit = "episode" if game.layout.horizon == 1 else "step"
    sender, receiver = np.cumsum(steps.sender_rewards), np.cumsum(steps.receiver_rewards)
    return [
        Frame(
            f"{unit} {step + 1}    total reward: sender {sender[step]:.4g}, receiver {receiver[step]:.4g}",
            functools.partial(game.draw, steps.states[step]),
            [
                Choice("sender's signal", signals, scheme[step], steps.signals[step]),
                Choice(
                    "receiver's action",
                    actions,
                    np.asarray(responses)[steps.observations[step], steps.signals[step]],
                    steps.actions[step],
                ),
            ],
        )
        for step in np.flatnonzero(steps.counts)[:_MOST_FRAMES]
    ]
