import errno
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from jaxmsg.engine import checkpoints
from jaxmsg.engine.checkpoints import Checkpoints, Snapshot

# The system really refuses, in a process of its own, so that all that orbax prints is seen.
WITH_LIMITS = """
import numpy as np, pathlib, resource
from jaxmsg.engine.checkpoints import Checkpoints, Snapshot

store = Checkpoints(pathlib.Path("parts"))
big = Snapshot(0, 1, True, {name: np.random.default_rng(0).random(9000) for name in "abcdefgh"}, {}, {}, {})
list(store.read())
for kind, limit, action in (
    (resource.RLIMIT_FSIZE, 20_000, lambda: store.save([big], 0, finished=True)),
    (resource.RLIMIT_NOFILE, 4, lambda: list(store.read(set_aside=True))),
):
    resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
    try:
        action()
    except OSError as error:
        print(str(error).lower())
"""


@pytest.fixture
def store():
    store = Checkpoints(Path("parts"))
    store.save([Snapshot(0, 1, True, {"weights": np.arange(3.0)}, {}, {}, {})], 0, finished=True)
    return store


def test_the_system_s_limits_give_one_line_and_change_nothing(store):
    ran = subprocess.run([sys.executable, "-c", WITH_LIMITS], capture_output=True, text=True)
    saving, reading = ran.stdout.splitlines()
    assert saving == "could not save a checkpoint: file too large"
    assert "too many open files" in reading
    assert "Traceback" not in ran.stderr
    assert [len(snapshots) for snapshots, _ in store.read()] == [1]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (PermissionError(errno.EACCES, "Permission denied"), "permission denied"),
        (ValueError(f"UNKNOWN: Error reading [OS error {errno.EIO}: EIO]"), os.strerror(errno.EIO).lower()),
        (MemoryError(), "MemoryError"),
        (RuntimeError("can't start new thread"), "can't start new thread"),
    ],
)
def test_a_fault_of_the_machine_sets_nothing_aside(store, monkeypatch, error, cause):
    monkeypatch.setattr(checkpoints, "_checkpointer", lambda: mock.Mock(**{"restore.side_effect": error}))
    with pytest.raises(OSError, match=f"could not read the checkpoint .*000001-finished: {cause}"):
        list(store.read(set_aside=True))
    assert os.listdir("parts") == ["000001-finished"]


@pytest.mark.parametrize("name", ["_METADATA", "manifest.ocdbt"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"{")])
def test_a_damaged_part_is_set_aside(store, name, damage):
    damage(Path("parts/000001-finished", name))
    assert list(store.read(set_aside=True)) == []
    assert os.listdir("parts") == ["000001-finished-damaged"]
