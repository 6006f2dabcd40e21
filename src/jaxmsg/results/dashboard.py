"""The wandb dashboard, defined in code."""

import os
from typing import Any

from jaxmsg.core.errors import InputError, blame, needs_extra
from jaxmsg.results.tracking import DEFAULT_PROJECT

_CURVES = ("score", "sender_return", "receiver_return", "receiver_regret", "honesty")
_HEATMAPS = ("honesty", "sender_return", "receiver_return")


def build_dashboard(entity: str, project: str) -> Any:
    """The workspace, unsaved: building it needs no network."""
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as workspaces
    except ImportError:
        raise needs_extra("the dashboard", "dashboard") from None

    curves: list[Any] = [
        panels.LinePlot(
            title=metric.replace("_", " "),
            x="env_steps",
            y=[metric],
            groupby=panels.Config("setting"),
            groupby_aggfunc="mean",
            groupby_rangefunc="stderr",
        )
        for metric in _CURVES
    ]
    heatmaps: list[Any] = [
        panels.ScatterPlot(
            title=metric.replace("_", " "),
            x=panels.Config("obedience.weight"),
            y=panels.Config("obedience.threshold"),
            z=panels.SummaryMetric(metric),
        )
        for metric in _HEATMAPS
    ]
    return workspaces.Workspace(
        name="jaxmsg",
        entity=entity,
        project=project,
        sections=[
            workspaces.Section(name="Learning curves", panels=curves, is_open=True),
            workspaces.Section(name="Obedience", panels=heatmaps, is_open=True),
        ],
        runset_settings=workspaces.RunsetSettings(groupby=[workspaces.Config("setting")]),
    )


def dashboard(entity: str | None = None, project: str | None = None) -> str:
    """Save the dashboard to a wandb project as a new view, and return its address."""
    if not (entity := entity or os.environ.get("WANDB_ENTITY")):
        raise InputError("name your wandb user or team with --entity or WANDB_ENTITY")
    workspace = build_dashboard(entity, project or os.environ.get("WANDB_PROJECT", DEFAULT_PROJECT))
    with blame("wandb could not save the dashboard"):
        return str(workspace.save().url)
