import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pettingzoo.butterfly.pistonball import pistonball as reference

from jaxmsg.games.team import ball_physics
from jaxmsg.games.team.ball_physics import Ball
from jaxmsg.games.team.pistonball import Pistonball
from jaxmsg.methods.team.rollout import begin, draw_starts, random_policy, rollout, scripted_policy

KEY = jax.random.key(0)


def test_the_ball_follows_pettingzoos(monkeypatch):
    game, actions = Pistonball(), np.random.default_rng(0).integers(3, size=(100, 20, 5))
    env = reference.raw_env(n_pistons=5, continuous=False)
    starts, paths = [], []
    for seed, moves in enumerate(actions):
        env.reset(seed=seed)
        starts.append(
            [*env.ball.position, env.ball.angular_velocity, *(p.position[1] for p in env.pistonList)]
        )
        for joint in moves:
            env.terminate, env.terminations = False, dict.fromkeys(env.agents, False)  # play on at the wall
            for action in joint:
                env.step(action)
            paths.append(tuple(env.ball.position))

    def replay(start, moves):
        def step(state, joint):
            state = game.step(KEY, state, joint)[0]
            return state, jnp.stack([state.ball.x, state.ball.y])

        return jax.lax.scan(step, game.placed(Ball.released(*start[:3]), start[3:]), moves)[1]

    def errors():
        ours = jax.jit(jax.vmap(replay))(jnp.array(starts), actions)
        return np.linalg.norm(ours - np.reshape(paths, ours.shape), axis=-1)

    usual = errors()
    assert np.median(usual[:, -1]) < 0.5
    assert np.quantile(usual[:, -1], 0.9) < 20
    # Pymunk takes two contacts in either order. Where ours differs, the other order must explain it.
    contacts = ball_physics._contacts
    monkeypatch.setattr(ball_physics, "advance", ball_physics.advance.__wrapped__)  # past its cached trace
    monkeypatch.setattr(ball_physics, "_contacts", lambda *given: contacts(*given)[::-1])
    assert np.minimum(usual, errors())[:, 0].max() < 0.01
    assert (usual[:, 0] < 0.01).mean() >= 0.97


def play(game, policy, count=2000):
    return jax.jit(lambda: rollout(game, policy, begin(game, draw_starts(game, KEY, count)), KEY)[:2])()


@pytest.mark.slow
def test_random_and_scripted_play_do_as_on_pymunk():
    game = Pistonball()
    steps, last = play(game, random_policy())
    assert (steps.live & steps.ended).any(axis=0).mean() == pytest.approx(0.45, abs=0.08)
    assert last.ages.mean() == pytest.approx(132, abs=15)
    steps, last = play(game, scripted_policy(game))
    assert (steps.live & steps.ended).any(axis=0).mean() == pytest.approx(0.91, abs=0.06)
    assert np.median(last.ages) == pytest.approx(9, abs=2)
    assert steps.rewards.sum(axis=(0, 1)).mean() == pytest.approx(9.2, abs=0.6)


def test_the_global_reward_adds_up_to_the_share_of_the_way():
    game = Pistonball(local_share=0.0, shaping=False)
    steps, last = play(game, scripted_policy(game), 16)
    table, arrived = last.states, (steps.live & steps.ended).any(axis=0)
    way = (table.first_edge - np.trunc(table.ball.x - 40)) / (table.first_edge - 40)
    np.testing.assert_allclose(
        steps.rewards.sum(axis=0)[3], 100 * way - 0.1 * (last.ages - arrived), atol=1e-2
    )


def test_a_piston_sees_its_neighbours_and_a_near_ball():
    game = Pistonball()
    state = game.placed(Ball.released(*jnp.array([200.0, 441, 0])), jnp.array([491.0, 459, 427, 491, 491]))
    seen = game.observe(state)
    np.testing.assert_allclose(seen[0], [0, 0, 0.5, 1, 0, 0, 0, 0])
    np.testing.assert_allclose(seen[2], [0.5, 1, 0, 0, 0, 1, 0.6, 0.5], atol=1e-6)
