import json
from pathlib import Path

import pytest

import jaxmsg

SEQUENTIAL = {"horizon": 3, "transition": [[[1, 0], [0, 1]], [[0.5, 0.4], [0, 1]]]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sender_reward": [[0, 1], [0]]}, r"sender_reward, row 2 \(state 'guilty'\): has 1 entries"),
        ({"receiver_reward": [[0, 1]]}, "receiver_reward: has 1 entries, and needs one for each of 2 states"),
        ({"prior": [0.7, 0.4]}, "prior: probabilities sum to 1.1"),
        ({"prior": [1.2, -0.2]}, "prior, row 1"),
        ({"prior": ["1/0", 1]}, "prior, row 1: '1/0'"),
        (
            {"receiver_reward": [[1, 0], [float("nan"), 1]]},
            "receiver_reward, row 2, entry 1: must be a finite",
        ),
        ({"prior": ["70%", 0.3]}, "prior, row 1: '70%' is a percentage"),
        ({"prior": ["1 000/3000", 0.3]}, "prior, row 1: '1 000/3000' is not a number"),
        ({"observation": ["Calm", "calm"]}, "observation: 'Calm' and 'calm', in rows 1 and 2, differ only"),
        ({"observation": ["calm.", "calm"]}, "observation: 'calm.' and 'calm'"),
        ({"observation": [1, 1.0]}, "observation: '1' and '1.0'"),
        ({"sender_observation": ["\u00e9", "e\u0301"]}, r"sender_observation: '\\xe9' and 'e\\u0301'"),
        ({"actions": ["let go", "Let  go"]}, "actions: .* rename one"),
        ({"actions": ["x", "x"]}, "actions: 'x' is repeated, in rows 1 and 2"),
        ({"priors": [1, 0]}, "unknown key 'priors'; did you mean 'prior'"),
        ({"Prior": [1, 0]}, "'prior' is given twice"),
        ({"observation": ["a"]}, "observation: has 1 entries"),
        ({"horizon": 5}, "needs a transition table"),
        ({"transition": SEQUENTIAL["transition"]}, "without horizon"),
        (SEQUENTIAL, r"transition, row 2 \(state 'guilty'\), row 1 \(action 'acquit'\): .* 0.9"),
    ],
)
def test_an_error_names_the_field_and_row(prosecutor, changes, message):
    Path("game.json").write_text(json.dumps(prosecutor | changes))
    with pytest.raises(jaxmsg.InputError, match=f"{message}"):
        jaxmsg.solve("game.json")


def test_a_file_as_windows_saves_it_loads():
    lines = [
        'States = ["unschuldig", "有罪"]',
        "",
        'ACTIONS = ["acquitter", "condamné"]',
        'prior = ["7/10", "3 / 10"]',
        "sender_reward = [[0, 1], [0, 1]]",
        "receiver_reward = [[1, 0], [0, 1]]",
    ]
    Path("Game.TOML").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    solution = jaxmsg.solve("Game.TOML")
    assert solution.optimum == pytest.approx(0.6)
    assert solution.names.states == ("unschuldig", "有罪")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.toml", b"states = [", "a.toml"),
        ("a.toml", "states = []".encode("utf-16"), "save it as UTF-8"),
        ("a.json", b"[]", "expected a table"),
        ("a.json", b'{"prior": 1, "prior": 2}', "given twice"),
        ("a.toml", b"horizon = 1\r\nprior = [70%, 30%]", "line 2: 70% is a percentage"),
        ("a.toml", b"prior = [0.3, 7/10]", 'line 1: 7/10 is a bare fraction.*"7/10"'),
        ("a.json", b'{"prior": [7 / 10]}', "7 / 10 is a bare fraction"),
        pytest.param("a.toml", b"prior = " + b"[" * 5000, "nested more than 16", id="deep lists"),
        pytest.param("a.toml", b"[" + b"a." * 1500 + b"a]", "nested more than 16", id="deep tables"),
        pytest.param("a.json", b"[" * 200_000, "nested more than 16", id="deep JSON"),
        ("a.txt", b"", "must end in .toml or .json"),
    ],
)
def test_an_unreadable_file_is_explained(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(jaxmsg.InputError, match=message):
        jaxmsg.solve(name)


def test_an_observation_limits_persuasion(prosecutor):
    assert jaxmsg.solve(prosecutor | {"observation": ["calm", "nervous"]}).optimum == pytest.approx(0.3)


@pytest.mark.parametrize("example", ["prosecutor.toml", "maintenance.toml", "fishery.py:Fishery"])
def test_the_examples_keep_the_contract(root, example):
    assert len(jaxmsg.check(root / "examples" / example)) == 3


def test_a_file_over_the_limit_is_refused_unread():
    with Path("big.toml").open("wb") as file:
        file.truncate(33_000_000)
    with pytest.raises(jaxmsg.InputError, match="over the limit of 32 MB"):
        jaxmsg.solve("big.toml")


def test_mixed_numbers_are_read_as_people_mean_them(prosecutor):
    payoffs = [["1/4", "-2 3/4"], ["-1/2", "2 1/2"]]
    assert jaxmsg.solve(prosecutor | {"receiver_reward": payoffs}).honest[1] == pytest.approx(0.925)
    assert jaxmsg.solve(prosecutor | {"receiver_reward": payoffs}).optimum == pytest.approx(0.6)
