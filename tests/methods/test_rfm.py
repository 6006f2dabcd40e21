import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import jaxmsg

KEY = jax.random.PRNGKey(0)
SMALL = {"updates": 300, "evaluations": 1, "scoring_episodes": 64, "model.width": 16, "model.memory": 8}


@pytest.mark.usefixtures("unoptimised")
def test_the_policy_reads_probabilities_and_gives_its_model_no_gradient(trainer):
    team = trainer("navigation", "rfm-a2c", game__agents=3, game__steps=3, episodes=4, standardise=False)
    state = jax.jit(team.init)(KEY)

    def loss(models):
        played, steps = team.gather(state._replace(extra=state.extra._replace(parameters=models)))
        return sum(
            term.sum() for term in team.losses(played, state.weights.parameters, steps).values()
        ), steps

    gradient, steps = jax.jit(jax.grad(loss, has_aux=True))(state.extra.parameters)
    assert gradient.shape[0] == 3 and not gradient.any()
    np.testing.assert_allclose(steps.notes["seen"][..., -10:].reshape(-1, 5).sum(axis=1), 1, atol=1e-5)


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.slow
def test_beside_teachers_only_the_first_agent_learns(trainer):
    team = trainer("navigation", "rfm-a2c", teachers__source="script", game__steps=3, episodes=4)
    before = jax.jit(team.init)(KEY)
    after, metrics = jax.jit(team.update)(before)
    assert (before.weights.parameters != after.weights.parameters).any(axis=1).tolist() == [True, False]
    assert (before.extra.parameters != after.extra.parameters).any(axis=1).tolist() == [True]
    assert 0 <= metrics["model_accuracy"] <= 1


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    out = tmp_path_factory.mktemp("watched") / "run"
    return jaxmsg.train(
        "navigation", "rfm", 2, set=SMALL | {"teachers.updates": 500}, out=out, progress=False
    )


def teachers_of(results):
    (folder,) = [path for path in results.folder.teachers.iterdir() if path.is_dir()]
    return jaxmsg.load(folder)


@pytest.mark.slow
def test_one_command_trains_the_teachers_and_then_the_model(watched):
    teachers = teachers_of(watched).summary
    assert (teachers["score"] > 0.7 * teachers["scripted_score"]).all()
    np.testing.assert_allclose(watched.summary["teacher_return"], teachers["score"], atol=2)
    assert (watched.summary["score"] > 0.7).all()
    assert Image.open(jaxmsg.render(watched, out="play.gif")).n_frames == 21


@pytest.mark.slow
def test_teachers_from_a_folder_give_the_same_run_and_are_not_needed_again(watched, tmp_path):
    source = shutil.copytree(teachers_of(watched).path, tmp_path / "team")
    again = jaxmsg.train("navigation", "rfm", [1], set=SMALL | {"teachers.source": source}, progress=False)
    assert again.summary["log_loss"][0] == watched.summary["log_loss"][1]
    shutil.rmtree(source)
    assert jaxmsg.restore(again)[0].teachers.parameters.shape[0] == 2


@pytest.mark.slow
def test_a_folder_that_cannot_supply_teachers_is_refused(watched, tmp_path):
    cases = [
        ({"teachers.source": teachers_of(watched).path, "game.size": 7}, "with the same game keys"),
        ({"teachers.source": "nowhere"}, "nowhere is not a run folder"),
        ({"teachers.source": "none"}, "needs a team to watch"),
    ]
    for keys, cause in cases:
        with pytest.raises(jaxmsg.InputError, match=cause):
            jaxmsg.train("navigation", "rfm", set=keys, out="run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_return_model_reports_the_return_with_and_without_the_teammate():
    keys = SMALL | {
        "teachers.source": "script",
        "model.predicts": "return",
        "game.apples": 2,
        "game.steps": 12,
    }
    results = jaxmsg.train("stag-hunt", "feed-forward", 1, set=keys, progress=False)
    predictor, state = jaxmsg.restore(results)
    tables = predictor.tables(state)
    difference = (tables["return_with_teammates"] - tables["return_without_teammates"]).mean()
    assert results.summary["teammate_worth"][0] == pytest.approx(difference, abs=1e-3)
    assert results.summary["score"][0] > 0.3
