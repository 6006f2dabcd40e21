import json

import numpy as np
import pytest

import jaxmsg
from jaxmsg.exact import persuasion
from jaxmsg.exact.planning import Process
from jaxmsg.games.signaling.files import table_game
from jaxmsg.games.signaling.reaching_goals import ReachingGoals

FIVE = {"game.size": 5, "game.goal_reward": 12, "game.distance_penalty": 3, "game.receiver_sees": "nothing"}


@pytest.mark.parametrize(
    ("changes", "random", "steering", "steered", "even_split"),
    [({}, -88.01, 444.66, -14.59, 277.14), (FIVE, -63.44, 144.78, -46.35, 75.68)],
)
def test_the_exact_table_of_reaching_goals(changes, random, steering, steered, even_split):
    solution = jaxmsg.solve("reaching-goals", set=changes)
    found = [*solution.random, *solution.honest, *solution.dictator, solution.optimum, solution.upper_bound]
    expected = [random, random, steered, steering, steering, steered, steering, steering]
    np.testing.assert_allclose(found, expected, atol=0.006)
    assert solution.pareto_frontier.sum(axis=1).max() / 2 == pytest.approx(even_split, abs=0.006)


@pytest.mark.parametrize(
    ("game", "changes", "optimum"),
    [
        ("recommendation-letter", {}, 2 / 3),
        ("reaching-goals", {"game.receiver_sees": "position+goal"}, 22.22),
        ("reaching-goals", {"game.goal_reward": 0}, -58.5),
    ],
)
def test_optima_where_obedience_binds(game, changes, optimum):
    solution = jaxmsg.solve(game, set=changes)
    assert solution.optimum <= solution.upper_bound
    assert [solution.optimum, solution.upper_bound] == pytest.approx([optimum] * 2, rel=1e-3)


def test_the_prosecutor_s_scheme(root):
    solution = jaxmsg.solve(root / "examples" / "prosecutor.toml")
    np.testing.assert_allclose(solution.scheme[0], [[4 / 7, 3 / 7], [0, 1]], atol=1e-6)
    assert (solution.optimum, solution.receiver_return) == pytest.approx((0.6, 0.7))
    np.testing.assert_allclose(solution.pareto_frontier, [[0.3, 1], [1, 0.3]], atol=1e-6)


def random_game(seed, scale=1, offset=0):
    rng = np.random.default_rng(seed)
    tables = {
        "states": list("abcdefgh"),
        "actions": list("xyz"),
        "observation": [0, 1] * 4,
        "horizon": 6,
        "prior": rng.dirichlet(np.ones(8)).tolist(),
        "transition": rng.dirichlet(np.full(8, 0.3), (8, 3)).tolist(),
    }
    payoffs = (rng.normal(size=(2, 8, 3)) * scale + offset).tolist()
    return table_game(tables | {"sender_reward": payoffs[0], "receiver_reward": payoffs[1]})


@pytest.mark.parametrize("seed", range(5))
def test_column_generation_brackets_the_whole_program(seed, monkeypatch):
    process = Process.of(random_game(seed))
    whole = persuasion.optimal_persuasion(process, 0, 1e-4)
    monkeypatch.setattr(persuasion, "_MOST_WHOLE_ENTRIES", 0)
    for evaluations in (5, 2000):
        mixed = persuasion.optimal_persuasion(process, evaluations, 1e-4)
        assert mixed.optimum - 1e-6 <= whole.optimum <= mixed.upper_bound + 1e-6
    assert whole.closed and mixed.closed


@pytest.mark.parametrize("game", [random_game(7), ReachingGoals(goal_reward=0.0)])
def test_the_scheme_is_obedient_and_earns_the_optimum(game):
    solution, process = jaxmsg.solve(game), Process.of(game)
    visits = process.occupancy(solution.scheme.transpose(0, 2, 1)).sum(axis=0)
    assert np.sum(visits * process.sender) == pytest.approx(solution.optimum)
    for seen in np.unique(process.observations):
        worth = (visits * (process.observations == seen)) @ process.receiver.T
        assert np.all(np.diag(worth)[:, None] >= worth - 1e-5)


def test_the_optimum_follows_scale_and_offset():
    plain = jaxmsg.solve(random_game(1)).optimum
    assert jaxmsg.solve(random_game(1, scale=1000)).optimum == pytest.approx(1000 * plain, rel=1e-5)
    assert jaxmsg.solve(random_game(1, offset=100)).optimum == pytest.approx(plain + 600, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"game.size": 15}, "over the limit of 50,000"), ({"game.signals": 2}, "a signal for each")],
)
def test_what_cannot_be_solved_is_refused(changes, message):
    with pytest.raises(jaxmsg.InputError, match=message):
        jaxmsg.solve("reaching-goals", set=changes)


def test_a_ruinous_payoff_hides_nothing_from_the_printed_table(prosecutor):
    game = prosecutor | {
        "states": ["innocent", "guilty", "child"],
        "prior": [0.55, 0.25, 0.2],
        "sender_reward": [[0, 1], [0, 1], [0, -1e11]],
        "receiver_reward": [[1, 0], [0, 1], [1, 0]],
    }
    rows = {line[:16].strip(): line[16:].split() for line in str(jaxmsg.solve(game)).splitlines()}
    assert rows["obedient optimum"] == ["0.5", "0.75"]
    assert (rows["dictator"], rows["silent sender"]) == (["0.8", "0.45"], ["0", "0.75"])
    assert "myopic" in str(jaxmsg.solve(game))


def test_offsets_too_large_to_train_on_are_solved(prosecutor):
    game = prosecutor | {"receiver_reward": [[1e11 + 1, 1e11], [0, 1]]}
    assert jaxmsg.solve(game).optimum == pytest.approx(0.6, abs=1e-12)
    with pytest.raises(jaxmsg.InputError, match=r"receiver_reward: payoffs near 1e\+11 .* 32 bits"):
        jaxmsg.train(game)


@pytest.mark.parametrize("payoffs", [[[1, 0], [5e3, 5e3]], [[1, -1e12], [0, 1]], [[1, 0], [7, 7.00001]]])
def test_payoffs_that_32_bits_resolve_may_be_trained_on(trainer, prosecutor, payoffs):
    assert trainer(prosecutor | {"receiver_reward": payoffs}, "direct").game.layout.actions == 2


@pytest.mark.parametrize(("states", "actions"), [(21, 21), (41, 101), (401, 21)])
def test_a_convex_sender_on_a_grid_has_no_gap(states, actions):
    """The receiver matches the mean and the sender wants it high, so the optimum is known by algebra."""
    truth, guess = np.linspace(0, 1, states)[:, None], np.linspace(0, 1, actions)
    tables = {"states": truth.ravel(), "actions": guess, "prior": np.full(states, 1 / states)}
    solution = jaxmsg.solve(
        tables | {"sender_reward": guess**2 + 0 * truth, "receiver_reward": -((guess - truth) ** 2)}
    )
    # Full disclosure is about the least, and the guess can exceed the mean by at most half a step.
    assert np.mean(truth**2) < solution.optimum < np.mean((truth + 0.5 / (actions - 1)) ** 2)
    assert solution.upper_bound - solution.optimum < 1e-8


@pytest.mark.parametrize(
    ("changes", "silent"),
    [
        ({}, (0, 0.7)),
        ({"prior": ["2/3", "1/3"], "receiver_reward": [[0.1, 0], [0, 0.2]]}, (1, 0.2 / 3)),
        ({"observation": ["calm", "nervous"]}, (0.3, 1)),
    ],
)
def test_silence_in_one_step(prosecutor, changes, silent):
    found = json.loads(json.dumps(jaxmsg.solve(prosecutor | changes).to_json()))["silent"]
    assert (found["sender"], found["receiver"]) == pytest.approx(silent)


@pytest.mark.parametrize(
    ("next_states", "convictions"),
    [
        # Each verdict makes the other right next time. The receiver mixes, with chance p of convicting,
        # so that half of the 4 steps are guilty: 0.3 + 3 (1 - p) = 2.
        ([[0, 1], [1, 0]], 4 * 1.3 / 3),
        # Each verdict proves itself right. Of the three fixed points, the sender likes this one.
        ([[1, 0], [0, 1]], 4),
        ([[0.4, 0.6], [0.4, 0.6]], 4),
    ],
)
def test_silence_in_a_sequential_game_is_a_fixed_point(prosecutor, next_states, convictions):
    solution = jaxmsg.solve(prosecutor | {"horizon": 4, "transition": [next_states] * 2})
    assert solution.silent[0] == pytest.approx(convictions)


def test_silence_is_left_out_where_the_search_is_too_large():
    solution = jaxmsg.solve("reaching-goals")
    assert solution.to_json()["silent"] is None
    assert "silent sender" not in str(solution)


@pytest.mark.parametrize(("states", "actions"), [(30, 12), (90, 4)])
def test_the_interior_point_method_alone_matches_the_simplex_method(states, actions, monkeypatch):
    sender, receiver = np.random.default_rng(states).normal(size=(2, states, actions))
    game = {"states": np.arange(states), "actions": np.arange(actions), "prior": np.full(states, 1 / states)}
    game |= {"sender_reward": sender, "receiver_reward": receiver, "observation": np.arange(states) % 2}
    expected = jaxmsg.solve(game).optimum
    monkeypatch.setattr(persuasion, "_MOST_SIMPLEX_ENTRIES", 0)
    monkeypatch.setattr(persuasion, "_simplex", lambda *_: None)
    found = jaxmsg.solve(game)
    assert [found.optimum, found.upper_bound] == pytest.approx([expected] * 2, abs=1e-6)
