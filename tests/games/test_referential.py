import jax
import numpy as np

from jaxmsg.games.referential import Referential


def draw(game, count):
    return jax.device_get(jax.vmap(game.draw)(jax.random.split(jax.random.key(0), count)))


def test_classes_differ_and_the_answer_points_at_the_target():
    rounds = draw(Referential(candidates=3, features=4).loaded(), 100_000)
    assert (np.diff(np.sort(rounds.classes)) > 0).all()
    np.testing.assert_array_equal(rounds.shuffled[np.arange(100_000), rounds.answer], rounds.candidates[:, 0])
    np.testing.assert_allclose(np.bincount(rounds.answer) / 100_000, 1 / 3, atol=0.01)
    np.testing.assert_allclose(np.linalg.norm(rounds.candidates, axis=-1), 1, atol=1e-5)


def test_candidates_of_one_class_are_different_entities():
    rounds = draw(Referential(same_class=True).loaded(), 5000)
    assert (rounds.classes[:, 0] == rounds.classes[:, 1]).all()
    assert (rounds.candidates[:, 0] != rounds.candidates[:, 1]).any(axis=-1).all()


def test_held_out_entities_are_never_trained_on():
    game = Referential(classes=3).loaded()
    trained, scored = (
        {entity.tobytes() for entity in draw(each, 20_000).candidates[:, 0]}
        for each in (game, game.held_out())
    )
    assert (len(trained), len(scored), len(trained & scored)) == (600, 300, 0)
