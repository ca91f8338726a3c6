"""The parts of a check. Each is a process, which prints its results as JSON lines."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# What a part exits with if the machine lacks something that it needs.
SKIPPED = 77

_ROOT = Path(__file__).resolve().parents[2]
# docs/support.md says which of these have never run on a GPU.
_NEW_GROUPS = {
    "gradients": ["gradients", "gradient-workloads"],
    "adjacent tokens": ["time-workloads"],
    "fusion": ["fused", "fused-workloads"],
    "other pools, deltas, trees and snapshots": ["variants", "variant-workloads"],
}
_OLD_GROUPS = {
    "conformance": ["conformance"],
    "pinned and pooled": ["pinned", "pooled"],
    "workloads": ["workloads", "pooled-workloads"],
}
_WORKLOADS = [
    "gradient-workloads",
    "time-workloads",
    "workloads",
    "pooled-workloads",
    "fused-workloads",
    "variant-workloads",
]
_FAMILIES = [
    "prefill",
    "cached",
    "ragged",
    "decode1",
    "decode64",
    "speculative",
    "lfm2",
    "dilated",
]
_TRAINING = ["prefill-bfloat16", "prefill-float16", "prefill-float32", "lfm2", "large"]
_NEW_TESTS = (
    "CUDALaunch*:Gradient.*/CUDAForward:RandomGradients.*/CUDA*:Layout.*/CUDAForward:"
    "Gates.*/CUDAForward:Cursors.*/CUDAForward:PoolKinds.*/CUDAForward:"
    "DynamicMode.*/CUDAForward:Trees.*/CUDAForward:Snapshots.*/CUDAForward:"
    "Property.HoldsFor*/CUDA*"
)
_OLD_TESTS = "CUDAGrid.*:CUDAFromC.*:*/CUDAForward:Property.*/CUDA*"
_SHARDS = 3

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Part:
    name: str
    command: list[str]
    seconds: float = 180
    environment: dict[str, str] = field(default_factory=dict)
    passes: Callable[[int, Rows], bool] = lambda code, rows: code == 0


@dataclass(frozen=True)
class Stage:
    parts: list[Part]
    # Checks share the GPU, and each timing has it alone.
    is_timed: bool = False


def _get_path(name: str) -> Path:
    return _ROOT / "fixtures" / f"{name}.json"


def _has_case(files: list[str], pattern: str) -> bool:
    return any(
        re.search(pattern, case["name"])
        for name in files
        for case in json.loads(_get_path(name).read_text())["cases"]
    )


def _run_cases(files: list[str], pattern: str, *flags: str) -> list[str]:
    paths = [str(_get_path(name)) for name in files]
    tool = str(_ROOT / "site" / "ccv" / "bin" / "ccv-run")
    return [
        tool,
        "--target=cuda",
        "--json",
        f"--filter={pattern or '^'}",
        *flags,
        *paths,
    ]


def _run_module(name: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", "gpu_check.with_torch", name, *arguments]


def _names_each_constraint(code: int, rows: Rows) -> bool:
    return (
        code == 1
        and bool(rows)
        and all(
            row.get("error", "").startswith(row["name"].partition("-")[0] + ": ")
            for row in rows
        )
    )


def _sanitize(command: list[str]) -> list[str]:
    folders = os.environ.get("PATH", "") + os.pathsep + "/usr/local/cuda/bin"
    found = shutil.which("compute-sanitizer", path=folders)
    tool = os.environ.get("CCV_SANITIZER", found) or "compute-sanitizer (not found)"
    return [tool, "--tool=memcheck", "--error-exitcode=9", *command]


def _list_unit_tests(name: str, wanted: str, *others: str) -> list[Part]:
    # Two tests map tens of GiB, which only a simulator can pin.
    tests = f"{wanted}-{':'.join(['*Past32Bits*', '*.Far*', *others])}"
    command = [str(_ROOT / "bin" / "unit-tests"), "--gtest_brief=1"]
    return [
        Part(
            f"{name} {shard + 1}",
            [*command, f"--gtest_filter={tests}"],
            environment={
                "GTEST_TOTAL_SHARDS": str(_SHARDS),
                "GTEST_SHARD_INDEX": str(shard),
            },
        )
        for shard in range(_SHARDS)
    ]


def _list_fixtures(groups: dict[str, list[str]], pattern: str) -> list[Part]:
    """One process would spend minutes on compiling, and on the float64 reference."""
    checks = []
    for name, files in groups.items():
        if not _has_case(files, pattern):
            continue
        command = _run_cases(files, pattern)
        checks += [
            Part(f"fixtures: {name}", command),
            Part(f"fixtures in place: {name}", [*command, "--in-place"]),
            Part(f"sanitizer: {name}", _sanitize(command)),
        ]
    return checks


def _list_new_checks(pattern: str) -> list[Part]:
    invalid = _run_cases(["invalid", "gradients-invalid", "variants-invalid"], "")
    return [
        Part("training", _run_module("training")),
        Part("whole functions", [sys.executable, "-m", "gpu_check.functions"]),
        Part("invalid fixtures", invalid, passes=_names_each_constraint),
        Part("sanitizer: invalid", _sanitize(invalid), passes=_names_each_constraint),
        *_list_unit_tests("new kernels and errors", _NEW_TESTS),
        *_list_fixtures(_NEW_GROUPS, pattern),
        # These fill torch.compile's cache side by side, for the timing.
        *(
            Part(f"training agrees: {name}", _run_module("steps", name, pattern))
            for name in _TRAINING
        ),
    ]


def _list_old_checks(pattern: str) -> list[Part]:
    return [
        *_list_fixtures(_OLD_GROUPS, pattern),
        *_list_unit_tests("graphs and edge cases", _OLD_TESTS, _NEW_TESTS),
        Part("tensors", _run_module("tensors")),
        *(
            Part(f"peers agree: {name}", _run_module("peers", f"^{name}-", pattern))
            for name in _FAMILIES
        ),
    ]


def list_stages(pattern: str, scratch: Path) -> list[Stage]:
    """What is least known comes first, in case the time runs out."""
    steps = Part("training steps", _run_module("steps", "--time", pattern))
    benchmark = Part("benchmark", _run_cases(_WORKLOADS, pattern, "--bench"))
    peers = Part("peers", _run_module("peers", "--time", pattern))
    tuner = Part(
        "tuner",
        _run_cases(["workloads"], pattern or "bfloat16", "--tune"),
        environment={"CCV_CACHE_DIR": str(scratch / "tuned")},
    )
    return [
        Stage(_list_new_checks(pattern)),
        Stage([steps, benchmark], is_timed=True),
        Stage(_list_old_checks(pattern)),
        Stage([peers, tuner], is_timed=True),
    ]
