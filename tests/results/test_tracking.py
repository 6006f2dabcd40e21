"""Real wandb, offline. Its files are a private format, so only the tests read them."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import jaxmsg
from jaxmsg.results import tracking
from jaxmsg.results.dashboard import build_dashboard

BLOCK, HEAD = 32_768, 7


def records(path):
    data, position, parts = path.read_bytes(), HEAD, b""
    while position + HEAD <= len(data):
        if (left := BLOCK - position % BLOCK) < HEAD:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        parts += data[position + HEAD : position + HEAD + length]
        position += HEAD + length
        if kind in (1, 4):
            yield Record.FromString(parts)
            parts = b""


def table(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged_runs(folder):
    runs = []
    for path in Path(folder).glob("wandb/offline-run-*/*.wandb"):
        found = list(records(path))
        run = next(record.run for record in found if record.HasField("run"))
        rows = [table(record.history.item) for record in found if record.HasField("history")]
        summary = table(item for record in found for item in record.summary.update)
        runs.append((run, table(run.config.update), rows, summary))
    return sorted(runs, key=lambda run: run[0].display_name)


@pytest.fixture(autouse=True)
def fresh_wandb():
    yield
    wandb.teardown()


def assert_mirrors(results):
    runs = logged_runs(results.path)
    assert [run.display_name for run, *_ in runs] == results.summary["run"].tolist()
    for (run, config, rows, summary), (_, expected) in zip(runs, results.summary.iterrows(), strict=True):
        assert (config["seed"], config["method"]) == (expected["seed"], "sgoc")
        assert config["obedience"]["threshold"] == expected["obedience.threshold"]
        assert run.run_group.endswith(f"obedience.threshold={expected['obedience.threshold']}")
        curve = results.curves[results.curves["run"] == run.display_name]
        assert [row["env_steps"] for row in rows] == curve["env_steps"].tolist()
        np.testing.assert_allclose([row["sender_return"] for row in rows], curve["sender_return"], rtol=1e-6)
        assert any(key.startswith("scheme/action_by_signal") for key in rows[-1])
        assert summary["optimum_share"] == pytest.approx(expected["optimum_share"])
    return runs


def test_each_seed_is_a_run_with_its_own_config_and_live_curve(monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "letters")
    monkeypatch.setenv("WANDB_ENTITY", "team")
    sent, send = [], tracking.Uploader.send
    monkeypatch.setattr(tracking.Uploader, "send", lambda *call: (sent.append(call[1].done), send(*call)))
    results = jaxmsg.train(
        "recommendation-letter", seeds=2, sweep={"obedience.threshold": [0.05, 0.2]}, wandb=True
    )
    runs = assert_mirrors(results)
    assert {(run.project, run.entity) for run, *_ in runs} == {("letters", "team")}
    assert min(sent) < 1500


def test_a_finished_folder_is_sent_later(letter_sweep):
    assert not (letter_sweep.path / "wandb").exists()
    shutil.copytree(letter_sweep.path, "out")
    assert jaxmsg.sync("out") == 8
    assert_mirrors(jaxmsg.load("out"))


def test_training_outlives_a_failing_wandb(monkeypatch, caplog):
    def refuse(**_):
        raise wandb.errors.CommError("no network")

    monkeypatch.setattr(wandb, "init", refuse)
    results = jaxmsg.train("recommendation-letter", seeds=2, wandb=True)
    assert results.summary["status"].tolist() == ["ok", "ok"]
    assert "wandb failed: no network" in caplog.text


def test_the_dashboard_names_only_what_is_logged(letter_sweep):
    curves, heatmaps = build_dashboard("team", "letters").sections
    assert {panel.y[0] for panel in curves.panels} <= {
        *letter_sweep.curves,
        "score",
    }  # every other game's headline
    assert {panel.groupby_rangefunc for panel in curves.panels} == {"stderr"}
    axes = {axis.name for panel in heatmaps.panels for axis in (panel.x, panel.y)}
    assert axes == {"obedience.weight", "obedience.threshold"}
