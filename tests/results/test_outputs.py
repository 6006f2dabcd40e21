import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jaxmsg
from jaxmsg.methods.signaling import reference_returns


@pytest.fixture(scope="module")
def goals(tmp_path_factory):
    changes = {"updates": 30, "game.horizon": 5}
    return jaxmsg.train("reaching-goals", seeds=2, set=changes, out=tmp_path_factory.mktemp("goals"))


def test_the_summary_has_the_promised_columns(letter_sweep):
    assert list(letter_sweep.summary)[:10] == [
        *("run", "method", "seed", "status", "env_steps", "train_seconds", "obedience.threshold"),
        *("sender_return", "receiver_return", "receiver_regret"),
    ]
    summary = letter_sweep.summary
    assert set(summary["env_steps"]) == {1500 * 1024}
    optimum = 2 / 3 - summary["obedience.threshold"]
    np.testing.assert_allclose(summary["optimum_share"], summary["sender_return"] / optimum, atol=1e-5)
    assert Image.open(letter_sweep.path / "curves.png").width > 600


@pytest.mark.slow
def test_exported_policies_earn_the_reported_return(goals):
    """Scored again here from the rules alone, by sampling."""
    with np.load(jaxmsg.export(goals.path)[1]) as saved:
        states, play = saved["states"], np.einsum("sm,sma->sa", saved["scheme"], saved["policy"])
    assert (states.shape, play.shape) == ((576, 3), (576, 4))
    lookup = np.zeros((9, 9, 9), int)
    lookup[tuple(states.T)] = np.arange(576)
    rng, count = np.random.default_rng(0), 100_000
    (ship, *targets), total = states[rng.integers(576, size=count)].T, 0
    for _ in range(5):
        action = (play[lookup[ship, *targets]].cumsum(axis=1)[:, :3] < rng.random((count, 1))).sum(axis=1)
        row = np.clip(ship // 3 + np.array([-1, 1, 0, 0])[action], 0, 2)
        column = np.clip(ship % 3 + np.array([0, 0, -1, 1])[action], 0, 2)
        ship, distance = row * 3 + column, np.hypot(row - targets[0] // 3, column - targets[0] % 3)
        total += np.where(distance == 0, 20, -5 * distance / 8**0.5).mean()
        targets = [np.where(goal == ship, (ship + rng.integers(1, 9, count)) % 9, goal) for goal in targets]
    assert total == pytest.approx(goals.summary["sender_return"][1], abs=0.25)


@pytest.mark.slow
def test_a_restored_state_scores_as_it_did(goals):
    trainer, state = jaxmsg.restore(goals.path, "sgoc-seed1")
    assert trainer.evaluate(state)["sender_return"] == pytest.approx(
        goals.summary["sender_return"][1], abs=1e-4
    )


@pytest.mark.slow
def test_render_draws_every_step(goals):
    with Image.open(jaxmsg.render(goals.path)) as animation:
        assert animation.n_frames == 5


@pytest.mark.slow
def test_the_report_is_self_contained_and_names_stay_text(prosecutor, letter_sweep):
    names = {"states": ["<b>", "=1+1"], "actions": [r"$\nonsense$", "</table><script>"]}
    Path("<i>.json").write_text(json.dumps(prosecutor | names))
    sweep = {"obedience.weight": [0, 2], "obedience.threshold": [0, 0.1]}
    results = jaxmsg.train("<i>.json", seeds=2, sweep=sweep, set={"updates": 5, "episodes": 64}, out="<u>")
    page = jaxmsg.report(results.path, letter_sweep.path).read_text()
    assert not re.search("<(b|i|u|script)>", page)
    assert "&lt;b&gt;, =1+1" in page and "&lt;i&gt;" in page
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="([^"]*)', page))
    figures = {
        "curves",
        "trade-off",
        "heatmap-obedience.weight-obedience.threshold-1",
        "against-obedience.threshold-2",
        "language-1",
        "language-2",
    }
    for kind in ("png", "pdf"):
        assert {path.stem for path in Path("<u>/comparison").glob(f"*.{kind}")} == figures
    assert jaxmsg.render(results).stat().st_size > 0


def test_a_report_without_checkpoints_leaves_out_the_language_and_says_so():
    shutil.unpack_archive(Path(__file__).parent / "formats" / "1" / "direct-public.zip")
    shutil.rmtree("finished/checkpoint")
    page = jaxmsg.report("finished").read_text()
    assert "The learned language is left out: finished/checkpoint is missing" in page
    assert {path.stem for path in Path("finished/report").glob("*.png")} == {"curves", "trade-off"}


def test_a_sweep_knows_which_end_of_its_metrics_is_worse(letter_sweep):
    seeds = letter_sweep.summary.groupby("obedience.threshold")
    for name, worst in [("sender_return", "min"), ("receiver_regret", "max")]:
        assert letter_sweep.table([name])["worst"].tolist() == seeds[name].agg(worst).tolist()


@pytest.mark.parametrize(("game", "worst"), [("pistonball", 90), ("switch-riddle", np.nan)])
def test_a_long_episode_is_worst_only_in_a_race(game, worst):
    shutil.unpack_archive(Path(__file__).parent / "formats" / "1" / "infopg.zip")
    results = jaxmsg.load("finished")
    results.summary = results.summary.iloc[[0, 0]].assign(episode_length=[40, 90])
    results.config.game.name = game
    np.testing.assert_equal(results.table(["episode_length"])["worst"][0], worst)


def test_an_optimum_that_takes_too_long_is_shown_as_a_bound(trainer, monkeypatch):
    monkeypatch.setattr(reference_returns, "_WORK", 0)
    goals = trainer("reaching-goals", "sgoc", game__goal_reward=0)
    found = goals.reference_returns()
    assert not found.solved
    assert found.optimum == pytest.approx(-52.62, abs=0.01)
    monkeypatch.setattr(reference_returns, "optimal_persuasion", None)
    assert goals.reference_returns() == found


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", '{"format": 99}', "newer jaxmsg"),
        ("config.json", "{", "damaged"),
        ("summary.csv", "", "damaged"),
        ("summary.csv", "run\nsgoc-0-seed0\n", "does not list the sweep's runs"),
    ],
)
def test_a_damaged_folder_is_explained(letter_sweep, name, content, message):
    shutil.copytree(letter_sweep.path, "out")
    Path("out", name).write_text(content)
    with pytest.raises(jaxmsg.InputError, match=message):
        jaxmsg.load("out").table()
