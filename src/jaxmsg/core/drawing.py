"""What a trainer hands over to be drawn."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Diagram = Callable[[Any], None]  # paints on matplotlib axes


class Picture(NamedTuple):
    """How to draw one of a trainer's `policies`, a matrix of probabilities. Empty names become numbers."""

    table: str
    title: str
    rows: str
    columns: str
    row_names: Sequence[str] = ()
    column_names: Sequence[str] = ()


class Choice(NamedTuple):
    title: str
    names: Sequence[str]
    probabilities: np.ndarray
    chosen: int


class Frame(NamedTuple):
    """One step of an animation."""

    caption: str
    draw: Diagram
    choices: Sequence[Choice]
