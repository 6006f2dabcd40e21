"""Everything that `solve` says of a game."""

import dataclasses
from typing import Any

import numpy as np

from jaxmsg.errors import InputError
from jaxmsg.exact.persuasion import optimal_persuasion
from jaxmsg.exact.planning import Process
from jaxmsg.exact.tables import MOST_STATES
from jaxmsg.games.signaling import FiniteGame, Names, SignalingGame

MOST_VARIABLES = 10**7
# Transition entries that backward inductions may visit before the gap is reported as it stands.
_WORK = 1.5e10
_MOST_EVALUATIONS = 3000
_MOST_PRINTED_ENTRIES = 200


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """Returns are pairs of the sender's and the receiver's.

    `scheme` [T, S, A] recommends actions in `states` [S, k] at each step. It is obedient for a myopic
    receiver and earns `optimum`, and no obedient scheme earns more than `upper_bound`.
    """

    optimum: float
    upper_bound: float
    receiver_return: float
    random: tuple[float, float]
    honest: tuple[float, float]
    dictator: tuple[float, float]
    pareto_frontier: np.ndarray
    states: np.ndarray
    scheme: np.ndarray
    names: Names

    def __repr__(self) -> str:
        import pandas as pd

        plays = {
            "random play": self.random,
            "honest sender": self.honest,
            "dictator": self.dictator,
            "best sum": self.pareto_frontier[self.pareto_frontier.sum(axis=1).argmax()],
            "obedient optimum": (self.optimum, self.receiver_return),
        }
        table = pd.DataFrame.from_dict(plays, orient="index", columns=["sender", "receiver"])
        noise = 1e-6 * table.abs().max()
        parts = [
            table.mask(table.abs() < noise, 0).to_string(float_format="{:.6g}".format),
            f"No obedient scheme gives the sender more than {self.upper_bound:.6g}.",
        ]
        if len(self.scheme) == 1 and self.printable:
            states = list(self.names.states) or list(map(str, self.states))
            scheme = pd.DataFrame(self.scheme[0], states, list(self.names.actions) or None)
            parts.append(f"Optimal recommendations:\n{scheme.to_string(float_format='{:.4f}'.format)}")
        return "\n\n".join(parts)

    def to_json(self) -> dict[str, Any]:
        """All but a large scheme, which is better saved as arrays."""
        plays = {name: getattr(self, name) for name in ("random", "honest", "dictator")}
        return {
            "optimum": self.optimum,
            "upper_bound": self.upper_bound,
            "receiver_return": self.receiver_return,
            **{name: {"sender": pair[0], "receiver": pair[1]} for name, pair in plays.items()},
            "pareto_frontier": self.pareto_frontier.tolist(),
            **({"states": self.states.tolist(), "scheme": self.scheme.tolist()} if self.printable else {}),
        }

    @property
    def printable(self) -> bool:
        return self.scheme.size <= _MOST_PRINTED_ENTRIES


def refusal(game: SignalingGame) -> str | None:
    """Why a game cannot be solved, if it cannot. It needs only the game's sizes."""
    if not isinstance(game, FiniteGame):
        return "only a FiniteGame, which lists its states, can be solved"
    layout = game.layout
    if layout.receivers > 1 or layout.view_sizes is not None:
        return "solving needs one receiver, and a sender that sees the whole state"
    if game.state_count > MOST_STATES:
        return f"the game has {game.state_count:,} states, over the limit of {MOST_STATES:,} for solving"
    if (size := game.state_count * layout.actions * max(layout.horizon, layout.actions)) > MOST_VARIABLES:
        return f"states x actions x max(horizon, actions) is {size:,}, over the limit of {MOST_VARIABLES:,}"
    if layout.signals < layout.actions:
        return (
            f"solving needs a signal for each of the {layout.actions} actions; the game has {layout.signals}"
        )
    return None


def solve(game: SignalingGame) -> Solution:
    if reason := refusal(game):
        raise InputError(reason)
    assert isinstance(game, FiniteGame)
    process = Process.of(game)
    best = optimal_persuasion(process, min(int(_WORK / process.work), _MOST_EVALUATIONS), tolerance=1e-4)
    honest = process.myopic_policy()
    reached = best.occupancy.sum(axis=1, keepdims=True)
    scheme = np.where(reached > 0, best.occupancy / np.where(reached > 0, reached, 1), honest)
    return Solution(
        optimum=best.optimum,
        upper_bound=best.upper_bound,
        receiver_return=float(np.sum(best.occupancy * process.receiver)),
        random=process.returns(process.random_policy()),
        honest=process.returns(honest),
        dictator=process.returns(process.plan(process.sender)[1]),
        pareto_frontier=process.pareto_frontier(),
        states=np.asarray(game.states()),
        scheme=scheme.transpose(0, 2, 1),
        names=game.names,
    )
