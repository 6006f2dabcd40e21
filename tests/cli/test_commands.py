import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxmsg
from jaxmsg.cli.main import main
from jaxmsg.engine import driver


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian reaching-goals", "did you mean 'train'"),
        ("train", "name a game"),
        ("train reaching-goal", "did you mean 'reaching-goals'"),
        ("train reaching-goals --method sgco", "unknown method for reaching-goals: 'sgco'; did you mean"),
        ("train reaching-goals --method sg,SG", "given twice"),
        ("train reaching-goals --set obedience.wieght=1", "did you mean 'obedience.weight'"),
        ("train reaching-goals --set size=4", "did you mean 'game.size'"),
        ("train reaching-goals --set game.size", "expected KEY=VALUE"),
        ("train reaching-goals --set game.size=1", "game.size='1': must be greater than or equal to 2"),
        ("train reaching-goals --set updates=1.5", "must be a valid integer"),
        ("train reaching-goals --set sender.temperature=0", "greater than 0"),
        ("train reaching-goals --sweep receiver.discount=0,1", "less than 1"),
        ("train reaching-goals --sweep obedience.weight=1,1.0", "swept twice"),
        ("train reaching-goals --set updates=1 --sweep updates=2,3", "both set and swept"),
        ("train reaching-goals --set episodes=100000000", "over the limit"),
        ("train reaching-goals --set game.size=15 --set game.receiver_sees=position+goal", "over the limit"),
        ("train reaching-goals --set game.size=9 --set scoring=exact", "too many states"),
        ("train reaching-goals --seeds 0", "seeds=0"),
        ("train reaching-goals --seeds few", "--seeds"),
        ("train reaching-goals --rank 1", "together"),
        ("train recommendation-letter --set sender.network=conv", "needs a game on a grid"),
        ("train reaching-goals --method dial --set receiver.memory=8", "neither dial nor gumbel"),
        (
            "train reaching-goals --method direct --set game.receivers=8 --set game.public=true",
            "65,536 signals",
        ),
        ("solve reaching-goals --set game.receivers=2", "needs one receiver"),
        ("train missing.toml", "No such file"),
        ("train --config missing.toml", "No such file"),
        ("solve reaching-goals --set updates=3", "only the game's keys"),
        ("train levers --set game.pool=3", "at least game.agents"),
        ("train relay --set game.faulty=3", "numbered from 0 to 2"),
        ("train relay --set agent.objective=supervised", "needs a game that has answers"),
        ("train relay --set graph.shape=rign", "did you mean 'ring'"),
        ("train referential --set 'advice.edges=0-1 1-0 1-2'", "asymmetric"),
        ("train referential --set game.data=nowhere", "nothing is there"),
        ("train pistonball --set scoring=exact", "scoring=exact needs"),
        ("train stag-hunt --method rfm-a2c --set segment=8", "whole episodes"),
        ("solve levers", "needs a signaling game"),
        ("export nowhere", "not a run folder"),
        ("resume nowhere", "not a run folder"),
    ],
)
def test_bad_input_gets_one_line_before_any_compilation(command, message, capsys, monkeypatch):
    monkeypatch.setattr(driver, "compile_to_fit", None)
    assert main(shlex.split(command)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().iterdir())


def test_a_folder_that_holds_a_run_is_left_alone(letter_sweep, capsys):
    before = {path: path.stat().st_mtime_ns for path in letter_sweep.path.rglob("*")}
    assert main(["train", "reaching-goals", "--out", str(letter_sweep.path)]) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert {path: path.stat().st_mtime_ns for path in letter_sweep.path.rglob("*")} == before


def test_flags_override_a_config_file(root, capsys):
    Path("study").mkdir()
    Path("study/court.toml").write_text((root / "examples" / "prosecutor.toml").read_text())
    lines = ['Game = "court.toml"', 'method = "silent"', "seeds = 5", "[set]", "updates = 9", "episodes = 4"]
    lines += ["[sweep]", "receiver.entropy = [0, 1]"]
    Path("study/config.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    flags = "--config study/config.toml --seeds 2 --set receiver.entropy=0.5 --sweep updates=1,2 --out out"
    assert main(["train", *flags.split()]) == 0
    assert "95% interval" in capsys.readouterr().out
    results = jaxmsg.load("out")
    assert results.summary["env_steps"].tolist() == [4, 4, 8, 8]
    assert {setting.values["receiver.entropy"] for setting in results.config.settings} == {0.5}
    assert main(["export", "out"]) == 0
    assert len(list(Path("out/policies").glob("*.npz"))) == 4


def test_list_shows_games_methods_and_keys(capsys):
    main(["list"])
    assert "recommendation-letter" in capsys.readouterr().out
    main(["list", "Reaching-Goals"])
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["game.goal_reward", "20.0"] in lines and ["obedience.margin", "auto"] in lines


def test_solve_prints_json_and_saves_the_scheme(capsys):
    assert main(["solve", "recommendation-letter", "--json", "--scheme", "best.npz"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["optimum"], printed["upper_bound"]) == pytest.approx((2 / 3, 2 / 3))
    np.testing.assert_allclose(np.load("best.npz")["scheme"], [[[0.5, 0.5], [0, 1]]], atol=1e-6)


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from jaxmsg.cli.main import main; main([]); print({'jax', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
