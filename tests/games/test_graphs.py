import numpy as np
import pytest

from jaxmsg import InputError
from jaxmsg.games.graphs import Graph, Neighbours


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
        b"0,1\n1,2\n",
        b"0,1\n1,2\n0,1\n",
        b"Agent 1,Agent 2\n0.0,1.0,\n1.0,2.0,\n",
        b"u v\n0 1\n1 2",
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
        (b"o,2\n1,2", "line 1: expected two agents"),
        (b"l O\n1 2", "line 1: expected two agents"),
        (b"two 0\n1 2", "line 1: expected two agents"),
        (b"(0, 1)\n1 2", "line 1: expected two agents"),
        (b"0,2\n#REF!,1\n", "line 2: expected two agents"),
        (b"0,1\n0,2\n1,2\n", "line 1 may be the edge 0-1, or the header that pandas writes"),
        (b"0\t1\r\n0\t2\r\n1\t2\r\n", "line 1 may be"),
    ],
)
def test_a_bad_edge_list_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        edges(from_file(tmp_path, content), 3)


def test_a_population_leaves_nobody_out():
    with pytest.raises(InputError, match="agent 1 of both sides"):
        Graph(edges="0-0 1-0").pairs(2)


@pytest.mark.parametrize(
    "content",
    [
        b"0 1\n0 2\n1 2",
        b"0, 1\n0, 2\n1, 2",
        b"a,b\n0,1\n0,2\n1,2",
        b"0,1\n0,2\n1,2  # a triangle",
        b"0,1\n1,0\n0,2\n2,0\n1,2\n2,1",
    ],
)
def test_a_first_line_that_pandas_did_not_write_is_an_edge(tmp_path, content):
    assert edges(from_file(tmp_path, content), 3) == [[0, 1], [0, 2], [1, 2]]


def test_a_population_s_first_line_is_an_edge_if_an_agent_needs_it(tmp_path):
    pairs = from_file(tmp_path, b"0,1\n1,2\n2,0").loaded().pairs(3)
    assert np.argwhere(pairs).tolist() == [[0, 1], [1, 2], [2, 0]]
    with pytest.raises(InputError, match="line 1 may be"):
        from_file(tmp_path, b"0,1\n0,0\n1,1").loaded().pairs(2)
