"""Folders of earlier formats, read as the present one. Only `resume` changes their files."""

from collections.abc import Container, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from jaxmsg.results.manifest import FORMAT, Manifest, Setting

_MOST_MYOPIC_DISCOUNT = 0.1


def upgraded(manifest: Manifest) -> Manifest:
    """Values that train as they did, where a key's meaning has changed."""
    for setting in manifest.settings if manifest.format < 2 else ():
        values = setting.values
        if values.get("sender.objective") == "policy-gradient":
            values["sender.estimator"] = "score-function"
        goals = manifest.game.name in ("reaching-goals", "ReachingGoals")
        if goals and values.get("game.public") and values["game.signals"] is None:
            direct = values.get("sender.objective") == "direct"
            values["game.signals"] = max(values["game.size"] ** 2, direct * 4 ** values["game.receivers"])
    for field, table in (manifest.game.tables or {}).items() if manifest.format < 2 else ():
        if field in ("prior", "sender_reward", "receiver_reward", "transition"):
            table[:] = _as_first_read(table)
    return manifest.model_copy(update={"format": FORMAT})


def _as_first_read(entry: Any) -> Any:
    """Format 1 dropped the spaces in a fraction, and so trained "1 1/2" as 11/2."""
    if isinstance(entry, list):
        return [*map(_as_first_read, entry)]
    return float(Fraction(entry.replace(" ", ""))) if isinstance(entry, str) and "/" in entry else entry


def upgraded_scores(setting: Setting, scores: Mapping[str, Any]) -> dict[str, Any]:
    """A run's metrics under their present names. What format 1 did not measure is NaN.

    They are told by their columns, since a resumed folder holds checkpoints of both formats.
    """
    scores, values = dict(scores), setting.values
    if "sender.objective" not in values or "honesty" not in scores or "receiver_accuracy" in scores:
        return scores
    missing = scores["honesty"] * np.float32("nan")
    sampled = "receiver_regret_high" in scores and np.isfinite(scores["receiver_regret_high"]).any()
    noisy = sampled and values["receiver.discount"] > _MOST_MYOPIC_DISCOUNT
    scores |= {"receiver_accuracy": missing if noisy else scores["honesty"], "honesty": missing}
    for end in ("", "_high") if values.get("receiver.memory") else ():
        scores[f"receiver_regret_memoryless{end}"] = scores[f"receiver_regret{end}"]
        scores[f"receiver_regret{end}"] = missing
    return scores


def outdated_shares(columns: Container[str]) -> bool:
    """Format 1 measured shares from random play, to an optimum that ignored the run's constraints."""
    return "optimum_share" in columns and "silent_return" not in columns
