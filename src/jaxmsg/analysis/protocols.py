"""The learned protocols of the built-in games, read from episodes of greedy play."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.drawing import Diagram, Picture
from jaxmsg.games.team.digits import DIGITS, DigitGame
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.games.team.switch_riddle import TELL, SwitchRiddle
from jaxmsg.learning.channels import word_bits

Steps = Any  # of a team's rollout, whose notes have the `words` that were sent

_MOST_DAYS = 10


def digit_pictures(game: TeamGame, bits: int) -> list[Picture]:
    if not isinstance(game, DigitGame):
        return []
    colours = ("red ", "green ") if game.colours > 1 else ("",)
    cards = [f"{colour}{digit}" for colour in colours for digit in range(DIGITS)]
    places = [
        f"{step + 1}" + f".{bit + 1}" * (bits > 1) for step in range(game.steps - 1) for bit in range(bits)
    ]
    return [
        Picture(f"code_{agent}", f"chance that agent {agent} sends 1", "digit", "step", cards, places)
        for agent in range(2)
    ]


def digit_codes(game: Any, bits: int, steps: Steps) -> dict[str, Array]:
    """Each agent's mean bits [colour and digit, bit]. The last step's are never heard, and are omitted."""
    cards = steps.states.colours[0] * DIGITS + steps.states.digits[0]
    sent = jnp.asarray(word_bits(bits))[steps.notes["words"][:-1]]
    held = cards.T[..., None] == np.arange(game.colours * DIGITS)
    means = jnp.einsum("aec,taeb->actb", held / held.sum(axis=1, keepdims=True).clip(1), sent)
    return {f"code_{agent}": mean.reshape(len(mean), -1) for agent, mean in enumerate(means)}


def has_tree(game: TeamGame) -> bool:
    return isinstance(game, SwitchRiddle)


def tree_leaves(steps: Steps) -> dict[tuple[int, bool, int], list[tuple[str, float]]]:
    """(day, first visit, word heard or -1) -> what occupants do there, with shares, commonest first."""
    occupants, episodes = steps.states.occupant, np.arange(steps.live.shape[1])
    leaves, heard = {}, np.full(len(episodes), -1)
    for day, occupant in enumerate(occupants):
        first = (occupants[:day] != occupant).all(axis=0)
        words = steps.notes["words"][day, occupant, episodes]
        deeds = np.where(
            (words < 0) | (day == len(occupants) - 1), "wait", np.char.add("send ", words.astype(str))
        )
        deeds = np.where(steps.actions[day, occupant, episodes] == TELL, "tell", deeds)
        live = steps.live[day]
        for new, word in sorted(
            set(zip(first[live].tolist(), heard[live].tolist(), strict=True)), reverse=True
        ):
            names, counts = np.unique(deeds[live & (first == new) & (heard == word)], return_counts=True)
            shares = zip(names.tolist(), (counts / counts.sum()).tolist(), strict=True)
            leaves[day, new, word] = sorted(shares, key=lambda share: -share[1])
        heard = words
    return leaves


def decision_tree(steps: Steps) -> Diagram:
    """Branches on the day, first visit or not, and the message read. A leaf lists its actions' shares."""
    every = tree_leaves(steps)
    last = max(day for day, _, _ in every)
    leaves = {path: deeds for path, deeds in every.items() if path[0] > last - _MOST_DAYS}

    def label(path: tuple[Any, ...]) -> str:
        if len(path) == 1:
            return f"day {path[0] + 1}"
        if len(path) == 2:
            return "first visit" if path[1] else "been before"
        return "no message" if path[2] < 0 else f"reads {path[2]}"

    def height(path: tuple[Any, ...]) -> float:
        return float(np.mean([place for place, leaf in enumerate(leaves) if leaf[: len(path)] == path]))

    def draw(ax: Any) -> None:
        ax.figure.set_size_inches(9, 1 + 0.3 * len(leaves))
        ax.set(xlim=(0.6, 6), ylim=(len(leaves), -1), title="What the agent in the room does")
        ax.set_axis_off()
        for path in {leaf[:depth] for leaf in leaves for depth in (1, 2, 3)}:
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "grey"}
            ax.text(len(path), height(path), label(path), ha="center", va="center", size="small", bbox=box)
            if len(path) > 1:
                ax.plot([len(path) - 1, len(path)], [height(path[:-1]), height(path)], color="grey", lw=1)
        for place, deeds in enumerate(leaves.values()):
            text = ", ".join(name + f" {share:.0%}" * (len(deeds) > 1) for name, share in deeds)
            ax.text(3.5, place, text, va="center", color="tab:red" if deeds[0][0] == "tell" else "black")

    return draw
