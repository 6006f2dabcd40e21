import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import jaxmsg


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on names and on agents with unequal spaces
@pytest.mark.parametrize(
    ("game", "changes"),
    [
        ("recommendation-letter", {}),
        ("reaching-goals", {"game.horizon": 5}),
        ("reaching-goals", {"game.horizon": 5, "game.receivers": 2, "game.sender_sees": "own-goal"}),
        ("reaching-goals", {"game.horizon": 5, "game.receivers": 2, "game.public": True}),
    ],
)
def test_passes_pettingzoo_s_own_tests(game, changes):
    api_test(jaxmsg.pettingzoo_env(game, set=changes), num_cycles=20)
    seed_test(lambda: jaxmsg.pettingzoo_env(game, set=changes), num_cycles=20)


def test_the_letter_game_pays_by_its_rules_and_really_ends():
    env, outcomes = jaxmsg.pettingzoo_env("recommendation-letter"), set()
    for seed in range(20):
        env.reset(seed)
        strong = int(env.observe("sender").argmax())
        env.step(strong)
        assert env.observe("receiver_0").tolist() == [1 - strong, strong]
        env.step(1)
        outcomes.add((strong, env.rewards["sender"], env.rewards["receiver_0"]))
        assert all(env.terminations.values()) and not any(env.truncations.values())
    assert outcomes == {(0, 1, -1), (1, 1, 1)}


def test_a_time_limit_is_a_truncation():
    env = jaxmsg.pettingzoo_env("reaching-goals", set={"game.horizon": 2}, render_mode="rgb_array")
    env.reset(0)
    for _ in range(4):
        assert not any(env.truncations.values())
        env.step(0)
    assert all(env.truncations.values()) and not any(env.terminations.values())
    assert env.render().shape[-1] == 3


@pytest.mark.parametrize(("name", "bits"), [("switch-riddle", 1), ("pistonball", 0), ("stag-hunt", 2)])
def test_a_team_game_passes_pettingzoos_parallel_tests(name, bits):
    parallel_api_test(jaxmsg.pettingzoo_env(name, bits=bits), num_cycles=210)
    parallel_seed_test(lambda: jaxmsg.pettingzoo_env(name, bits=bits))


def test_only_the_next_occupant_reads_the_bit():
    env = jaxmsg.pettingzoo_env("switch-riddle", bits=1, render_mode="rgb_array")
    env.reset(seed=0)
    observations = env.step(dict.fromkeys(env.agents, (0, 1)))[0]
    assert sorted(seen.tolist() for seen in observations.values()) == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]
    assert env.render().shape == (400, 400, 3)
