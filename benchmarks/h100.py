"""Compile every family's training program for an H100, with no card: python benchmarks/h100.py [NAME ...]

`make h100` installs what this needs and runs it. Nothing is executed, so it measures no speed. It fails if a
program calls back to the host, or adds floats by compare-and-swap, which crawls when indices collide.
"""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
from jax.experimental import topologies

import jaxmsg
from jaxmsg import presets
from jaxmsg.core.keys import load
from jaxmsg.engine.loop import UPDATES_SCOPE
from jaxmsg.engine.program import Program

SEEDS = 256
PROGRAMS = {
    "sgoc": ("reaching-goals", "sgoc", {}),
    "direct": ("reaching-goals", "direct", {}),
    "two-receivers": ("reaching-goals", "direct", {"game.receivers": 2}),
    "letter": ("recommendation-letter", "sgoc", {}),
    "dial": ("switch-riddle", "dial", {}),
    "digits": ("colour-digit", "rial", {}),
    "commnet": ("levers", "commnet", {}),
    "advising": ("referential", "advising", {}),
    "infopg": ("pistonball", "adv-infopg", {}),
    "a2c": ("stag-hunt", "a2c", {}),
    "rfm": ("stag-hunt", "rfm", {"teachers.source": "script"}),
}
# The card's data sheet, in the fields of XLA's GpuDeviceInfoProto.
CARD = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_929_347_584,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}
# Operations that only name buffers, or that end a launch which was counted at its start.
_LAUNCH_NOTHING = re.compile(r"parameter|constant|tuple|get-tuple-element|bitcast|opt-barrier|.*-done")


class Operation(NamedTuple):
    kind: str
    line: str


def card() -> list[Any]:
    fields = " ".join(f"{name}: {value}" for name, value in CARD.items())
    target = (
        f'gpu_device_info {{ {fields} }} platform_name: "CUDA" device_description_str: "NVIDIA H100" '
        "dnn_version_info { major: 9 minor: 7 } runtime_version { major: 13 }"
    )
    return topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1").devices


def computations(hlo: str) -> dict[str, list[Operation]]:
    found: dict[str, list[Operation]] = {}
    for line in hlo.splitlines():
        if header := re.match(r"(?:ENTRY )?%(\S+) .*\{$", line):
            operations = found[header[1]] = []
        elif kind := re.search(r" = .*?[\]})] ([a-z-]+)\(", line):
            operations.append(Operation(kind[1], line))
    return found


def launches_an_update(hlo: str) -> int:
    """Kernels and copies in one trip of the loop of updates. A loop of unknown length counts as one trip."""
    bodies = computations(hlo)

    def callees(operation: Operation, fields: str) -> Iterator[str]:
        for names in re.findall(rf"\b(?:{fields})=(\{{[^}}]*\}}|\S+)", operation.line):
            yield from re.findall(r"%([\w.-]+)", names)

    def in_bodies(operation: Operation) -> list[int]:
        fields = "body|to_apply|branch_computations|true_computation|false_computation"
        return [sum(map(launches, bodies[name])) for name in callees(operation, fields)]

    def launches(operation: Operation) -> int:
        if operation.kind not in ("while", "call", "conditional"):
            return not _LAUNCH_NOTHING.fullmatch(operation.kind)
        trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', operation.line)
        return max(in_bodies(operation)) * (int(trips[1]) if trips else 1)

    (loop,) = (
        operation
        for operations in bodies.values()
        for operation in operations
        if operation.kind == "while" and f'/{UPDATES_SCOPE}/while"' in operation.line
    )
    return launches(loop)


def faults(hlo: str, ptx: str) -> list[str]:
    callbacks = re.findall(r'custom_call_target="[^"]*callback|\b(?:infeed|outfeed|send|recv)\(', hlo)
    swaps = re.findall(r"\batom\.[\w.]*\bcas\b", ptx)
    counts = {"host callbacks": len(callbacks), "compare-and-swap atomics": len(swaps)}
    return [f"{count} {what}" for what, count in counts.items() if count]


def check(name: str, trainer: jaxmsg.Trainer) -> bool:
    with tempfile.TemporaryDirectory() as dump:
        options = {"xla_dump_to": dump, "xla_dump_emitter_re": "^ptx$"}
        started = time.perf_counter()
        program = Program([trainer], card(), SEEDS, options)
        seconds = time.perf_counter() - started
        ptx = "".join(path.read_text() for path in Path(dump).glob("*.ptx"))
    hlo = [compiled.as_text() for compiled in (program.start, program.advance, program.finish)]
    found = faults("".join(hlo), ptx) if ptx else ["the compiler wrote no PTX to check"]
    figures = f"{program.device_bytes / 2**20:,.0f} | {seconds:.0f} | {launches_an_update(hlo[1]):,}"
    print(f"| {name} | {figures} | {', '.join(found) or 'none'} |", flush=True)
    return not found


def main() -> None:
    if not set(sys.argv[1:]) <= set(PROGRAMS):
        sys.exit(f"choose from {', '.join(PROGRAMS)}")
    jaxmsg.prepare()
    jax.config.update("jax_enable_compilation_cache", False)
    print(f"jax {jax.__version__}, {SEEDS} seeds\n")
    print("| Program | MiB | Seconds to compile | Launches an update | Faults |\n|---|---|---|---|---|")
    passed = []
    for name in sys.argv[1:] or PROGRAMS:
        game, method, keys = PROGRAMS[name]
        passed.append(check(name, *load([presets.game_spec(game).trainer(method, keys)])))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
