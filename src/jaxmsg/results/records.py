"""A run's snapshot as rows: its curve, and its line of the summary."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmsg.core.drawing import Picture
from jaxmsg.core.trainer import Milestone, ReferenceReturns
from jaxmsg.engine.checkpoints import Snapshot
from jaxmsg.engine.loop import evaluation_marks
from jaxmsg.results.manifest import Manifest


class References(NamedTuple):
    """What a setting's trainer says of its game, kept so that reports need none of its code."""

    returns: ReferenceReturns | None
    pictures: list[Picture]
    milestones: list[Milestone]

    def to_json(self) -> dict[str, Any]:
        returns = self.returns and self.returns._asdict()
        return {
            "returns": returns,
            "pictures": [picture._asdict() for picture in self.pictures],
            "milestones": [milestone._asdict() for milestone in self.milestones],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "References":
        if "yardstick" in saved:  # format 1, whose optimum may be wrong
            saved = saved | {"returns": saved["yardstick"] and saved["yardstick"] | {"optimum": None}}
        returns = saved["returns"] and ReferenceReturns(**saved["returns"])
        milestones = [Milestone(**milestone) for milestone in saved.get("milestones", ())]
        return cls(returns, [Picture(**picture) for picture in saved["pictures"]], milestones)


def identity(manifest: Manifest, number: int) -> dict[str, Any]:
    label = manifest.runs[number]
    return {"run": label.name, "method": manifest.settings[label.setting].method, "seed": label.seed}


def curve(manifest: Manifest, snapshot: Snapshot) -> dict[str, np.ndarray]:
    """Columns for the evaluations so far. A training metric is its mean since the one before."""
    setting = manifest.settings[manifest.runs[snapshot.number].setting]
    marks = evaluation_marks(setting.values["updates"], setting.values["evaluations"])
    reached = marks[marks <= snapshot.done]
    intervals = np.diff(reached, prepend=np.nan).astype(np.float32)
    return {
        "update": reached,
        "env_steps": reached * setting.steps_per_update,
        **{name: snapshot.scores[name][: len(reached)] for name in _ordered(manifest, snapshot)},
        **{name: totals[: len(reached)] / intervals for name, totals in snapshot.training.items()},
    }


def final_metrics(manifest: Manifest, snapshot: Snapshot, references: References) -> dict[str, Any]:
    """A diverged run's metrics are NaN: whatever its networks still give would look like a result."""
    columns = curve(manifest, snapshot)
    metrics: dict[str, Any] = {
        name: columns[name][-1] if snapshot.finite else np.float32("nan")
        for name in _ordered(manifest, snapshot)
    }
    for name, level, per_update in references.milestones:
        # Never is infinite, not missing: statistics must count such a run as the slowest.
        first = np.min(columns["update"][columns[manifest.reported[0]] >= level] * 1.0, initial=np.inf)
        metrics[name] = first * per_update if snapshot.finite else np.nan
    if references.returns is not None:
        metrics |= share_columns(references.returns, float(metrics[manifest.reported[0]]))
    return metrics


def share_columns(returns: ReferenceReturns, headline: float) -> dict[str, Any]:
    """The share of the way from the lower of random play and silence to the optimum, and those three."""
    silent, optimum = np.nan if returns.silent is None else returns.silent, returns.optimum
    baselines = {"random_return": np.float32(returns.random), "silent_return": np.float32(silent)}
    if optimum is None:
        return baselines
    start = np.fmin(returns.random, silent)
    # The headline has 32 bits, so a share of a shorter way than this would be mostly rounding.
    meaningful = optimum - start > 1e-5 * max(abs(optimum), abs(start))
    return {
        "optimum_share": np.float32((headline - start) / (optimum - start) if meaningful else np.nan),
        "optimum": np.float32(optimum),
        "optimum_kind": "solved" if returns.solved else "upper bound",
        "optimum_constrained": returns.constrained,
        **baselines,
    }


def status(snapshot: Snapshot) -> str:
    return "ok" if snapshot.finite else "diverged"


def _ordered(manifest: Manifest, snapshot: Snapshot) -> Sequence[str]:
    return [*manifest.reported, *(name for name in snapshot.scores if name not in manifest.reported)]
