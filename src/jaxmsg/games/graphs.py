"""Who is linked to whom: a named shape, or a user's list of edges."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from jaxmsg.core import documents
from jaxmsg.core.errors import InputError, blame, unknown
from jaxmsg.core.settings import Settings, setting

SHAPES = ("complete", "ring", "path", "islands", "none")
_AGENT = r"""["']?(\d+)(?:\.0+)?["']?"""
_EDGE = re.compile(rf"{_AGENT}(?:\s*[,;-]\s*|\s+){_AGENT}[,;]*")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?][,;\t]).*")  # but not a spreadsheet's error, such as #REF!
_PANDAS_HEADER = re.compile(r'"?0"?[,;\t]"?1"?')


class Neighbours(NamedTuple):
    """Each agent's neighbours [N, slots] in rising order, and which slots are `real` and not padding."""

    indices: np.ndarray
    real: np.ndarray

    @classmethod
    def of(cls, links: np.ndarray) -> Self:
        indices = np.argsort(~links, axis=1, kind="stable")[:, : links.sum(axis=1).max()]
        return cls(indices, np.take_along_axis(links, indices, axis=1))


class Graph(Settings):
    shape: str = setting("complete", f"{', '.join(SHAPES)}, or a file with two agents on each line")
    islands: int = setting(2, "with shape=islands: the number of separate, fully connected groups", ge=1)
    edges: str = setting("", "edges such as '0-1 1-2', used instead of the shape; a file's are copied here")
    _may_have_header: bool = False  # the first edge is 0-1, written just as pandas names two columns

    def loaded(self) -> Self:
        if (name := self.shape.strip().lower()) in SHAPES:
            return self.replace(shape=name)
        if self.edges:
            return self
        if not (path := Path(self.shape).expanduser()).is_file():
            raise unknown("graph shape or file", self.shape, SHAPES)
        text = documents.text(path)
        with blame(str(path)):
            edges = _edges(text)
        # pandas writes no comments, and if 0-1 comes again, the graph is the same either way.
        like_pandas = _PANDAS_HEADER.fullmatch(text.partition("\n")[0]) and "#" not in text
        return self.replace(
            edges=" ".join(edges), _may_have_header=bool(like_pandas) and "0-1" not in edges[1:]
        )

    def links(self, agents: int) -> np.ndarray:
        """The symmetric adjacency [N, N]. A list gives every edge once, or every edge in both directions."""
        if not self.edges:
            return self._named(agents) & ~np.eye(agents, dtype=bool)
        listed = self._listed(agents)
        if listed.diagonal().any():
            raise InputError(f"{self._name} links agent {listed.diagonal().argmax()} to itself")
        self._require_no_header(listed, lambda edges: (edges | edges.T).any(axis=0))
        if (listed & listed.T).any() and (listed & ~listed.T).any():
            one, other = np.argwhere(listed & ~listed.T)[0]
            raise InputError(
                f"{self._name} is asymmetric: it has {one}-{other} but not {other}-{one}; "
                "give every edge once, or every edge in both directions"
            )
        return listed | listed.T

    def pairs(self, agents: int) -> np.ndarray:
        """The adjacency [speaker, listener]. A named shape also links speaker i to listener i."""
        pairs = self._listed(agents) if self.edges else self._named(agents) | np.eye(agents, dtype=bool)
        if not (paired := _paired(pairs)).all():
            raise InputError(f"{self._name} must give agent {paired.argmin()} of both sides a partner")
        self._require_no_header(pairs, _paired)
        return pairs

    def _require_no_header(self, listed: np.ndarray, included: Callable[[np.ndarray], np.ndarray]) -> None:
        """Refuse a first line "0,1" that could be either an edge or the header that pandas writes.

        It must be an edge if it makes the list symmetric, or if every agent is linked only with its help.
        """
        if not self._may_have_header or (listed == listed.T).all():
            return
        others = listed.copy()
        others[0, 1] = False
        if included(others).all() or not included(listed).all():
            raise InputError(
                f"{self._name}: line 1 may be the edge 0-1, or the header that pandas writes; "
                "delete it if it is a header, or else put a header such as source,target above it"
            )

    @property
    def _name(self) -> str:
        return "the list of edges" if self.shape in SHAPES else f"the graph in {self.shape}"

    def _named(self, agents: int) -> np.ndarray:
        places = np.arange(agents)
        apart, island = np.abs(places[:, None] - places), places * min(self.islands, agents) // agents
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


def _paired(pairs: np.ndarray) -> np.ndarray:
    return np.logical_and(pairs.any(axis=0), pairs.any(axis=1))


def _edges(text: str) -> list[str]:
    """`#` starts a comment, and the first line may be a header."""
    lines = enumerate((_COMMENT.sub("", line).strip() for line in text.splitlines()), 1)
    filled = [(number, line) for number, line in lines if line.strip(",;")]
    edges = []
    for number, line in filled[bool(filled) and _is_header(filled[0][1]) :]:
        if not (edge := _EDGE.fullmatch(line)):
            raise InputError(f"line {number}: expected two agents' numbers, not {line[:40]!r}")
        edges.append(f"{edge[1]}-{edge[2]}")
    if not edges:
        raise InputError("it lists no edges")
    return edges


def _is_header(line: str) -> bool:
    """True for 'from,to' or 'agent 1,agent 2'. False for 'O 1', where O or l is a mistyped digit."""
    words = [word for word in re.findall(r"[^\W\d_]+", line) if word.strip("OolI")]
    return not re.match(r"\W*\d", line) and len(words) >= (2 if re.search(r"\d", line) else 1)
