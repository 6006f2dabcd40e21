"""What the engine makes of containers, schedulers, CUDA installs and a damaged cache."""

import os
import subprocess
import sys

import psutil
import pytest

from jaxmsg.engine import hosts, limits, runtime

GIB = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A host with 64 cores and 512 GiB, whose files are under the returned root."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"total": 512 * GIB}))
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def build(membership, files):
        named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (named | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return build


@pytest.mark.parametrize(
    ("membership", "files", "cores", "gibibytes"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 512),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 4 * GIB}, 3, 4),
        ("0::/job/step", {"job/memory.max": 8 * GIB, "job/step/memory.max": "max"}, 64, 8),
        (
            "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a",
            {"memory/memory.limit_in_bytes": GIB, "cpu/cpu.cfs_quota_us": 200, "cpu/cpu.cfs_period_us": 100},
            2,
            1,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64, 512),
    ],
)
def test_control_groups_limit_cores_and_memory(machine, membership, files, cores, gibibytes):
    root = machine(membership, files)
    assert (limits.usable_cores(root), limits.usable_memory(root)) == (cores, gibibytes * GIB)


@pytest.mark.parametrize(
    ("variables", "cores", "gibibytes"),
    [
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 2, "MEM_PER_NODE": 4096}, 2, 4),
        ({"CPUS_ON_NODE": 8, "MEM_PER_CPU": 2048}, 8, 16),
        ({"MEM_PER_NODE": 0}, 64, 512),
    ],
)
def test_a_slurm_job_limits_them_too(machine, monkeypatch, variables, cores, gibibytes):
    root = machine("0::/", {})
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (limits.usable_cores(root), limits.usable_memory(root)) == (cores, gibibytes * GIB)


@pytest.mark.parametrize(
    ("tasks", "visible", "more", "taken"),
    [
        ("4(x2),1", "0,1,2,3", {"SLURM_NODEID": "2", "SLURM_LOCALID": "0"}, "all"),
        ("4(x2),1", "0,1,2,3", {}, "1"),
        ("2(x2)", "4,5,6,7", {}, "1,3"),
        ("2(x2)", "2,3", {"SLURM_GPUS_PER_TASK": "2"}, "all"),
        ("4(x2)", "1", {}, "all"),
        ("2(x2)", "", {}, None),
        ("1(x2)", "0,1", {"JAX_LOCAL_DEVICE_IDS": "0"}, None),
    ],
)
def test_the_tasks_on_a_node_share_all_its_gpus(tasks, visible, more, taken):
    job = {"SLURM_STEP_TASKS_PER_NODE": tasks, "SLURM_NODEID": "1", "SLURM_LOCALID": "1"}
    assert hosts.own_gpus(job | {"CUDA_VISIBLE_DEVICES": visible} | more) == taken


def test_the_coordinator_listens_where_other_hosts_reach_it():
    assert hosts.bind_address("node7:1234", {}) is None
    for given in ("127.0.0.1:1234", "[::1]:1234", "localhost:1234"):
        assert hosts.bind_address(given, {}) == given
        assert hosts.bind_address(given, {"JAX_COORDINATOR_BIND_ADDRESS": "127.0.0.2:1234"}) is None


@pytest.mark.parametrize(
    ("version", "cuda", "before", "after"),
    [
        ("0.10.2", True, "--a", "--a --xla_backend_extra_options=-nvptx-allow-ftz-atomics"),
        (
            "0.11.0",
            True,
            "--xla_backend_extra_options=-b",
            "--xla_backend_extra_options=-nvptx-allow-ftz-atomics,-b",
        ),
        ("0.10.2", False, "--a", "--a"),
        ("0.11.2", True, "--a", "--a"),
    ],
)
def test_an_old_cuda_install_is_told_to_use_native_atomics(monkeypatch, version, cuda, before, after):
    monkeypatch.setattr("jaxlib.version.__version__", version)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: cuda)
    monkeypatch.setattr("jax._src.xla_bridge.backends_are_initialized", lambda: False)
    monkeypatch.setenv("XLA_FLAGS", before)
    runtime._use_native_atomics()
    assert os.environ["XLA_FLAGS"] == after


def test_a_compile_cache_that_a_crash_damaged_heals(tmp_path):
    def compile_all():
        code = """
import jax, jaxmsg
jaxmsg.prepare()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for name in ("sin", "cos", "tan"):
    getattr(jax.numpy, name)(1.0)
"""
        environment = os.environ | {"JAXMSG_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)

    compile_all()
    cut, unstamped, sound = (
        next(tmp_path.glob(f"compiled/jit_{name}-*-cache")) for name in ("sin", "cos", "tan")
    )
    cut.write_bytes(cut.read_bytes()[:100])
    unstamped.with_name(unstamped.name.replace("-cache", "-atime")).unlink()
    written = sound.stat().st_mtime_ns
    assert "cache" not in compile_all().stderr
    assert cut.stat().st_size > 100 and unstamped.exists() and sound.stat().st_mtime_ns == written
