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
_WORKLOADS = [
    "workloads",
    "pooled-workloads",
    "fused-workloads",
    "variant-workloads",
    "gradient-workloads",
]
_GROUPS = {
    "conformance": ["conformance"],
    "pinned and pooled": ["pinned", "pooled", "fused", "variants", "gradients"],
    "workloads": _WORKLOADS,
}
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
_SHARDS = 3

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Part:
    name: str
    command: list[str]
    seconds: float = 240
    environment: dict[str, str] = field(default_factory=dict)
    passes: Callable[[int, Rows], bool] = lambda code, rows: code == 0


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


def _list_unit_tests() -> list[Part]:
    # The tests that are left out map tens of GiB, which only a simulator can pin.
    suites = "CUDAGrid.*:CUDALaunch.*:CUDAFromC.*:*/CUDAForward:Property.*/CUDA*"
    tests = suites + ":RandomGradients.*/CUDA*-*Past32Bits*:*.Far*"
    command = [str(_ROOT / "bin" / "unit-tests"), "--gtest_brief=1"]
    return [
        Part(
            f"graphs and edge cases {shard + 1}",
            [*command, f"--gtest_filter={tests}"],
            environment={
                "GTEST_TOTAL_SHARDS": str(_SHARDS),
                "GTEST_SHARD_INDEX": str(shard),
            },
        )
        for shard in range(_SHARDS)
    ]


def list_checks(pattern: str) -> list[Part]:
    invalid = _run_cases(["invalid"], "")
    checks = [
        Part("invalid fixtures", invalid, passes=_names_each_constraint),
        Part("sanitizer: invalid", _sanitize(invalid), passes=_names_each_constraint),
    ]
    # One process would spend minutes on compiling, and on the float64 reference.
    for name, files in _GROUPS.items():
        if not _has_case(files, pattern):
            continue
        command = _run_cases(files, pattern)
        checks += [
            Part(f"fixtures: {name}", command),
            Part(f"fixtures in place: {name}", [*command, "--in-place"]),
            Part(f"sanitizer: {name}", _sanitize(command)),
        ]
    return [
        *checks,
        *_list_unit_tests(),
        Part("whole functions", [sys.executable, "-m", "gpu_check.functions"]),
        Part("tensors", _run_module("tensors")),
        # These fill torch.compile's cache side by side, for the timing of the peers.
        *(
            Part(f"peers agree: {name}", _run_module("peers", f"^{name}-", pattern))
            for name in _FAMILIES
        ),
    ]


def list_timings(pattern: str, scratch: Path) -> list[Part]:
    return [
        Part("benchmark", _run_cases(_WORKLOADS, pattern, "--bench")),
        Part("peers", _run_module("peers", "--time", pattern)),
        Part(
            "tuner",
            _run_cases(["workloads"], pattern or "bfloat16", "--tune"),
            environment={"CCV_CACHE_DIR": str(scratch / "tuned")},
        ),
    ]
