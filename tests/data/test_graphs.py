import numpy as np
import pytest

from jaxmsg import InputError
from jaxmsg.data.graphs import Graph, Neighbours


def edges(graph, agents):
    return np.argwhere(np.triu(graph.loaded().links(agents))).tolist()


def from_file(tmp_path, content):
    (path := tmp_path / "edges.csv").write_bytes(content)
    return Graph(shape=str(path))


def test_named_shapes():
    assert edges(Graph(shape="Path"), 3) == [[0, 1], [1, 2]]
    assert edges(Graph(shape="ring"), 4) == [[0, 1], [0, 3], [1, 2], [2, 3]]
    assert edges(Graph(shape="islands"), 4) == [[0, 1], [2, 3]]
    assert edges(Graph(shape="ring"), 1) == edges(Graph(shape="none"), 4) == []
    assert Neighbours.of(Graph(shape="ring").links(64)).indices.shape == (64, 2)


@pytest.mark.parametrize(
    "content",
    [
        b"0 1\n1 2",
        b"\xef\xbb\xbfSource,Target\r\n0,1\r\n\r\n2,1\r\n,\r\n",
        b"# both ways\n0\t1\n1\t0\n1 ; 2\n2-1  # last\n",
    ],
)
def test_an_edge_list_as_people_save_it(tmp_path, content):
    assert edges(from_file(tmp_path, content), 3) == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"0 1\n1 0\n1 2", "edges.csv is asymmetric: it has 1-2 but not 2-1"),
        (b"1 1", "links agent 1 to itself"),
        (b"0 3", "names agent 3"),
        (b"0 1\n0 1 0", "line 2"),
        (b"\n", "no edges"),
    ],
)
def test_a_bad_edge_list_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        edges(from_file(tmp_path, content), 3)


def test_a_population_leaves_nobody_out():
    with pytest.raises(InputError, match="agent 1 of both sides"):
        Graph(edges="0-0 1-0").pairs(2)
