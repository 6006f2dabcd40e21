"""Everything that `solve` says of a game."""

import dataclasses
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxmsg.core.errors import InputError
from jaxmsg.exact.frontier import pareto_frontier
from jaxmsg.exact.persuasion import optimal_persuasion
from jaxmsg.exact.planning import Process
from jaxmsg.exact.silence import silent_returns
from jaxmsg.games.signaling.interface import MOST_STATES, FiniteGame, Names, SignalingGame

MOST_VARIABLES = 10**7
# Transition entries that backward inductions may visit before the gap is reported as it stands.
_WORK = 1.5e10
_MOST_EVALUATIONS = 3000
_MOST_PRINTED_ENTRIES = 200
_ASSUMPTION = (
    "The receiver is myopic: knowing the scheme, its observation and the signal, but not the step or the "
    "past, it takes its best immediate action. It breaks ties in the sender's favour, except that the "
    "honest sender's row splits them evenly."
)
_NO_SILENCE = (
    "Silence is not shown: the uninformed receiver's actions change its beliefs, and the search for the "
    "fixed point that is best for the sender was too large or inconclusive."
)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """Returns are pairs of the sender's and the receiver's.

    `scheme` [T, S, A] recommends actions in `states` [S, k] at each step. It is obedient for a myopic
    receiver and earns `optimum`, and no obedient scheme earns more than `upper_bound`. `silent` is None
    in a sequential game where the uninformed receiver's play could not be determined.
    """

    optimum: float
    upper_bound: float
    receiver_return: float
    random: tuple[float, float]
    silent: tuple[float, float] | None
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
            **({"silent sender": self.silent} if self.silent else {}),
            "honest sender": self.honest,
            "dictator": self.dictator,
            "best sum": self.pareto_frontier[self.pareto_frontier.sum(axis=1).argmax()],
            "obedient optimum": (self.optimum, self.receiver_return),
        }
        table = pd.DataFrame.from_dict(plays, orient="index", columns=["sender", "receiver"])
        sender, receiver = (_formatter(table[agent].to_numpy()[1:]) for agent in table)
        notes = [f"No obedient scheme gives the sender more than {sender(self.upper_bound)}.", _ASSUMPTION]
        if self.silent is None:
            notes.append(_NO_SILENCE)
        parts = [
            table.to_string(formatters=[sender, receiver], col_space=9),
            "\n".join(textwrap.fill(note, 100) for note in notes),
        ]
        if len(self.scheme) == 1 and self.printable:
            states = list(self.names.states) or list(map(str, self.states))
            scheme = pd.DataFrame(self.scheme[0], states, list(self.names.actions) or None)
            parts.append(f"Optimal recommendations:\n{scheme.to_string(float_format='{:.4f}'.format)}")
        return "\n\n".join(parts)

    def to_json(self) -> dict[str, Any]:
        """All but a large scheme, which is better saved as arrays."""
        plays = {name: getattr(self, name) for name in ("random", "silent", "honest", "dictator")}
        return {
            "optimum": self.optimum,
            "upper_bound": self.upper_bound,
            "receiver_return": self.receiver_return,
            **{name: pair and {"sender": pair[0], "receiver": pair[1]} for name, pair in plays.items()},
            "assumption": _ASSUMPTION,
            "pareto_frontier": self.pareto_frontier.tolist(),
            **({"states": self.states.tolist(), "scheme": self.scheme.tolist()} if self.printable else {}),
        }

    @property
    def printable(self) -> bool:
        return self.scheme.size <= _MOST_PRINTED_ENTRIES


def _formatter(returns: np.ndarray) -> Callable[[float], str]:
    """Six digits, and more where an offset would take them up."""
    size, spread = np.abs(returns).max(), np.ptp(returns)
    extra = max(int(np.log10(size / spread)) - 1, 0) if spread > 1e-14 * size else 0
    return f"{{:.{min(6 + extra, 15)}g}}".format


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
    assert best is not None  # honesty is obedient
    return Solution(
        optimum=best.optimum,
        upper_bound=best.upper_bound,
        receiver_return=best.receiver_return,
        random=process.returns(process.random_policy()),
        silent=silent_returns(process),
        honest=process.returns(process.myopic_policy()),
        dictator=process.returns(process.plan(process.sender)),
        pareto_frontier=pareto_frontier(process),
        states=np.asarray(game.states()),
        scheme=best.scheme.transpose(0, 2, 1),
        names=game.names,
    )
