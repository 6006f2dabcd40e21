"""Who is linked to whom: a named shape, or a user's list of edges."""

import re
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from jaxmsg import documents
from jaxmsg.errors import InputError, blame, unknown
from jaxmsg.settings import Settings, setting

SHAPES = ("complete", "ring", "path", "islands", "none")
_EDGE = re.compile(r"""["']?(\d+)["']?(?:\s*[,;-]\s*|\s+)["']?(\d+)["']?""")


class Neighbours(NamedTuple):
    """Each agent's neighbours [N, slots] in rising order, and which slots are `real`."""

    indices: np.ndarray
    real: np.ndarray

    @classmethod
    def of(cls, links: np.ndarray) -> Self:
        indices = np.argsort(~links, axis=1, kind="stable")[:, : links.sum(axis=1).max()]
        return cls(indices, np.take_along_axis(links, indices, axis=1))


class Graph(Settings):
    shape: str = setting("complete", f"{', '.join(SHAPES)}, or a file with two agents on each line")
    islands: int = setting(2, "groups of that shape, each complete and cut off from the others", ge=1)
    edges: str = setting("", "as in '0-1 1-2', in place of the shape; filled in when a file is read")

    def loaded(self) -> Self:
        if (name := self.shape.strip().lower()) in SHAPES:
            return self.replace(shape=name)
        if self.edges:
            return self
        if not (path := Path(self.shape).expanduser()).is_file():
            raise unknown("graph shape or file", self.shape, SHAPES)
        return self.replace(edges=" ".join(f"{one}-{other}" for one, other in _read(path)))

    def links(self, agents: int) -> np.ndarray:
        """[N, N], among equals. A list gives every edge once, or every edge in both directions."""
        if not self.edges:
            return self._named(agents) & ~np.eye(agents, dtype=bool)
        listed = self._listed(agents)
        if listed.diagonal().any():
            raise InputError(f"{self._name} links agent {listed.diagonal().argmax()} to itself")
        if (listed & listed.T).any() and (listed & ~listed.T).any():
            one, other = np.argwhere(listed & ~listed.T)[0]
            raise InputError(
                f"{self._name} is asymmetric: it has {one}-{other} but not {other}-{one}; "
                "give every edge once, or every edge in both directions"
            )
        return listed | listed.T

    def pairs(self, agents: int) -> np.ndarray:
        """[N, N], between two sides. In a named shape each agent is also linked to its namesake."""
        pairs = self._listed(agents) if self.edges else self._named(agents) | np.eye(agents, dtype=bool)
        if not (paired := pairs.any(axis=0) & pairs.any(axis=1)).all():
            raise InputError(f"{self._name} must give agent {paired.argmin()} of both sides a partner")
        return pairs

    @property
    def _name(self) -> str:
        return "the list of edges" if self.shape in SHAPES else f"the graph in {self.shape}"

    def _named(self, agents: int) -> np.ndarray:
        places = np.arange(agents)
        apart, island = np.abs(places[:, None] - places), places * self.islands // agents
        return {
            "complete": apart >= 0,
            "ring": (apart == 1) | (apart == agents - 1),
            "path": apart == 1,
            "islands": island[:, None] == island,
            "none": apart < 0,
        }[self.shape.strip().lower()]

    def _listed(self, agents: int) -> np.ndarray:
        listed = np.zeros((agents, agents), bool)
        for text in self.edges.split():
            if not (edge := _EDGE.fullmatch(text)):
                raise InputError(f"{self._name}: expected an edge such as 0-1, not {text!r}")
            if (last := max(ends := tuple(map(int, edge.groups())))) >= agents:
                raise InputError(f"{self._name} names agent {last}; they are numbered from 0 to {agents - 1}")
            listed[ends] = True
        return listed


def _read(path: Path) -> list[tuple[str, str]]:
    """`#` starts a comment, and a first line with no digit at its start is a header."""
    lines = enumerate((line.partition("#")[0].strip() for line in documents.text(path).splitlines()), 1)
    filled = [(number, line) for number, line in lines if line.strip(",;")]
    has_header = bool(filled) and not re.match(r"""["']?-?\d""", filled[0][1])
    edges = []
    with blame(str(path)):
        for number, line in filled[has_header:]:
            if not (edge := _EDGE.fullmatch(line)):
                raise InputError(f"line {number}: expected two agents' numbers, not {line[:40]!r}")
            edges.append((edge[1], edge[2]))
        if not edges:
            raise InputError("it lists no edges")
    return edges
