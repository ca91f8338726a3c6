"""Checks and times ccv on the first visible GPU, and writes FOLDER/report.json."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gpu_check import parts


def _execute(part: parts.Part, deadline: float) -> tuple[int | None, str, str]:
    """Returns no exit code if the time ran out."""
    with subprocess.Popen(
        part.command,
        env=os.environ | part.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            limit = min(part.seconds, deadline - time.monotonic())
            output, errors = process.communicate(timeout=max(limit, 0))
            return process.returncode, output, errors
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None, *process.communicate()


def _run(part: parts.Part, deadline: float) -> dict[str, Any]:
    start = time.monotonic()
    if shutil.which(part.command[0]):
        code, output, errors = _execute(part, deadline)
    else:
        code, output, errors = parts.SKIPPED, "", f"there is no {part.command[0]}"
    # The last line of a part that was stopped may not be whole.
    rows = [json.loads(line) for line in re.findall(r"^\{.*\}\n", output, re.M)]
    log = re.sub(r"^\{.*\}\n", "", output, flags=re.M) + errors
    if code is None or code == parts.SKIPPED:
        status = "out of time" if code is None else "skipped"
    else:
        status = "passed" if part.passes(code, rows) else "failed"
    seconds = round(time.monotonic() - start, 1)
    print(f"{part.name}: {status}, in {seconds} s", flush=True)
    return {"status": status, "seconds": seconds, "results": rows, "log": log[-8000:]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--parts", default="", metavar="REGEX", help="run only these")
    parser.add_argument("--filter", default="", metavar="REGEX", help="of the cases")
    parser.add_argument("--seconds", type=float, default=570, help="for all parts")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    arguments.folder.mkdir(parents=True, exist_ok=True)

    report: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        # A user's tuned kernels would not be the defaults.
        os.environ["CCV_CACHE_DIR"] = f"{scratch}/kernels"
        for stage in parts.list_stages(arguments.filter, Path(scratch)):
            chosen = [p for p in stage.parts if re.search(arguments.parts, p.name)]
            workers = 1 if stage.is_timed else 2 * (os.cpu_count() or 1)
            with ThreadPoolExecutor(workers) as pool:
                outcomes = pool.map(lambda part: _run(part, deadline), chosen)
                for part, outcome in zip(chosen, outcomes, strict=True):
                    report[part.name] = outcome
                    partial = arguments.folder / "report.json.partial"
                    partial.write_text(json.dumps(report, indent=1) + "\n")
                    partial.replace(arguments.folder / "report.json")
    if not report:
        parser.error("no part matches --parts")
    statuses = {outcome["status"] for outcome in report.values()}
    sys.exit(0 if statuses <= {"passed", "skipped"} else 1)


if __name__ == "__main__":
    main()
