"""What a column's name says of its numbers: which end is worse, and which values are possible.

Only whole names count. A guess from a part would take `steps_without_error` for an error.
"""

import re
from collections.abc import Container, Iterable
from math import inf
from typing import Literal, NamedTuple


class Metric(NamedTuple):
    better: Literal["higher", "lower"] | None = None
    least: float = -inf
    most: float = inf
    percent: bool = False


GAIN = Metric("higher")
COST = Metric("lower", least=0)

_KNOWN = {
    r"((blanked|scripted)_)?score|score_from_zero": GAIN,
    r"(sender|receiver|receiver_\d+|mean|team|teacher|trained)_return": GAIN,
    r"optimum_share|share_kept": Metric("higher", percent=True),
    r"honesty|agreement|((receiver|moving|first_step|repeat|model)_)?accuracy": Metric("higher", 0, 1),
    r"perfect_rollout|stags_caught": Metric("higher", least=0),
    r"(receiver_)?regret(_memoryless)?(_high)?|violation": COST,
    r"(return|edge_pull)_error|(log|critic|sender_critic|receiver_critic)_loss": COST,
    r"loss|actor_loss|error": Metric("lower"),
    r"episode_length|tokens_used|signal_information|entropy": Metric(least=0),
    r"((faulty|sound)_)?influence|influence_\d+_on_\d+|action_mi(_\d+_\d+)?": Metric(least=0),
}
# Built-in games whose episode ends when the team succeeds. Elsewhere a short episode may be good or bad.
RACES = ("pistonball",)


def known(name: str) -> Metric:
    return next((metric for pattern, metric in _KNOWN.items() if re.fullmatch(pattern, name)), Metric())


def high_end(name: str, columns: Container[str]) -> str | None:
    """A metric X with a column X_high is a bracket: its true value lies between the two."""
    return high if (high := f"{name}_high") in columns else None


def with_high_ends(names: Iterable[str], columns: Container[str]) -> list[str]:
    return list(dict.fromkeys(end for name in names for end in (name, high_end(name, columns)) if end))
