"""The accelerator's benchmark and check must work on the day that a card is at hand."""

import importlib.util
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.slow
def test_the_accelerator_benchmark_runs_at_its_small_size(root):
    subprocess.run([sys.executable, root / "benchmarks/accelerator.py", "--small", "--out=out"], check=True)
    main, resume, *families = map(json.loads, Path("out").read_text().splitlines())
    assert main["steps_per_second"] > 0 and -100 < main["sender_return"] < 445
    assert ("ratio" in main) == bool(importlib.util.find_spec("rejax"))
    assert (resume["stopped"], resume["largest_difference"]) == (True, 0)
    assert [(each["job"], each["diverged"]) for each in families] == [
        (name, 0) for name in ("dial", "commnet", "advising", "adv-infopg", "rfm")
    ]


@pytest.fixture
def h100(root, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")  # so that the script's own setting is undone afterwards
    return runpy.run_path(root / "benchmarks/h100.py")


def test_the_h100_check_counts_launches_through_inner_loops(h100):
    hlo = """
%step (p: f32[]) -> f32[] {
  %p = f32[] parameter(0)
  %a = f32[] fusion(%p), calls=%fused
  ROOT %b = f32[2]{0} copy(%a)
}
%update (q: f32[]) -> f32[] {
  %w = (f32[], s32[]) while(%q), condition=%c, body=%step, backend_config={"known_trip_count":{"n":"50"}}
  %g = f32[] get-tuple-element(%w), index=0
  ROOT %d = f32[] custom-call(%g), custom_call_target="__cublas$gemm"
}
ENTRY %main (r: f32[]) -> f32[] {
  %e = f32[] fusion(%r), calls=%fused
  ROOT %u = (f32[]) while(%e), condition=%c, body=%update, metadata={op_name="jit(advance)/updates/while"}
}
"""
    assert h100["launches_an_update"](hlo) == 50 * 2 + 1


def test_the_h100_check_finds_callbacks_and_slow_atomics(h100):
    assert not h100["faults"]('custom_call_target="__cublas$gemm"', "atom.relaxed.sys.global.add.f32")
    found = h100["faults"](
        'custom_call_target="xla_ffi_python_gpu_callback"', "atom.relaxed.sys.global.cas.b32"
    )
    assert found == ["1 host callbacks", "1 compare-and-swap atomics"]
