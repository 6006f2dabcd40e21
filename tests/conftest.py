import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

# Before JAX starts: two devices exercise the mesh in every test, and caches stay out of the home folder.
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ["WANDB_MODE"] = "offline"
if "PYTEST_XDIST_WORKER" not in os.environ:
    _scratch = tempfile.TemporaryDirectory(prefix="jaxmsg-tests-")
    for _name in ("JAXMSG_CACHE_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        os.environ[_name] = _scratch.name
    # Only compiled programs outlast a run of the tests. A kept optimum would hide a change to the solver.
    (_kept := Path(__file__).parents[1] / ".test_cache").mkdir(exist_ok=True)
    Path(_scratch.name, "compiled").symlink_to(_kept)

import jax

import jaxmsg
from jaxmsg import presets
from jaxmsg.core.keys import load

jaxmsg.prepare()


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def unoptimised(monkeypatch):
    """For tests that compile much and compute little."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="session")
def letter_sweep(tmp_path_factory):
    """Two thresholds by four seeds of the letter game, with default settings. Tests must not change it."""
    out = tmp_path_factory.mktemp("letter") / "sweep"
    sweep = {"obedience.threshold": [0.05, 0.2]}
    return jaxmsg.train("recommendation-letter", seeds=4, sweep=sweep, out=out, progress=False)


@pytest.fixture
def launch():
    """Start the command line in a process of its own."""
    started = []

    def launch(*arguments, **variables):
        command = [sys.executable, "-m", "jaxmsg", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=os.environ | variables, **pipes))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def prosecutor():
    return {
        "states": ["innocent", "guilty"],
        "actions": ["acquit", "convict"],
        "prior": [0.7, 0.3],
        "sender_reward": [[0, 1], [0, 1]],
        "receiver_reward": [[1, 0], [0, 1]],
    }


@pytest.fixture(scope="session")
def trainer():
    """A configured trainer of a game and method, with its data read. Write `__` for the dot in a key."""

    def build(game, method, **keys):
        changes = {key.replace("__", "."): value for key, value in keys.items()}
        return load([presets.game_spec(game).trainer(method, changes)])[0]

    return build


@pytest.fixture(scope="session")
def write_idx():
    def write(path, values):
        header = np.array([0x800 + values.ndim, *values.shape], ">u4").tobytes()
        content = header + values.astype(np.uint8).tobytes()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(content) if path.suffix.lower() == ".gz" else content)

    return write
