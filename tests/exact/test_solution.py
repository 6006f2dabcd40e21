import numpy as np
import pytest

import jaxmsg
from jaxmsg.exact import persuasion
from jaxmsg.exact.planning import Process
from jaxmsg.games.files import table_game
from jaxmsg.games.reaching_goals import ReachingGoals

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
