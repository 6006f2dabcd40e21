"""One played episode as frames for an animation."""

import functools

import numpy as np

from jaxmsg.core.drawing import Choice, Frame
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.methods.signaling.rollout import Batch

_MOST_FRAMES = 200
_MOST_RECEIVERS = 2
_ONE_STEP_EPISODES = 12


def episodes_to_show(game: SignalingGame) -> int:
    """A one-step episode would be a still picture, so several are shown in turn."""
    return _ONE_STEP_EPISODES if game.layout.horizon == 1 else 1


def frames(game: SignalingGame, batch: Batch, schemes: np.ndarray, plays: np.ndarray) -> list[Frame]:
    """From host arrays: `schemes` is [H, T, E, signals] and `plays` [K, T, E, A]."""
    layout, trajectories = game.layout, batch.receivers
    signals = [str(signal) for signal in range(schemes.shape[-1])]
    actions = game.names.actions or [str(action) for action in range(layout.actions)]
    tags = [f" {index}" for index in range(layout.receivers)] if layout.receivers > 1 else [""]
    unit = "episode" if layout.horizon == 1 else "step"
    shown, sender, receiver = [], 0.0, 0.0
    for number, (time, episode) in enumerate(np.argwhere(batch.counts)[:_MOST_FRAMES], 1):
        choices = []
        for index, tag in enumerate(tags[:_MOST_RECEIVERS]):
            at = index, time, episode
            if index < layout.heads:
                title = f"signal to receiver{tag}" if layout.heads > 1 else "sender's signal"
                choices.append(Choice(title, signals, schemes[at], int(trajectories.signals[at])))
            choices.append(
                Choice(f"receiver{tag}'s action", actions, plays[at], int(trajectories.actions[at]))
            )
        sender += float(batch.sender_rewards[time, episode])
        receiver += float(trajectories.rewards[:, time, episode].mean())
        caption = f"{unit} {number}    total reward: sender {sender:.4g}, receiver {receiver:.4g}"
        shown.append(
            Frame(caption, functools.partial(game.draw, np.asarray(batch.states[time, episode])), choices)
        )
    return shown
