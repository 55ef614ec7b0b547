"""What the benchmark scripts share: the program, the machine's name, and files of JSON lines."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

Row = dict[str, Any]

BENCH = Path(__file__).resolve().parent
SNAPFIT = BENCH.parent / "build" / "snapfit"
WORKLOADS = BENCH / "workloads.json"


def run_json(command: list[str], timeout: float | None = None) -> Row:
    """The object that a command prints, or {"error": ...} with its last words."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        return {"error": f"no answer in {timeout} s"}
    except OSError as error:
        return {"error": str(error)}
    if done.returncode != 0:
        return {"error": done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"}
    return json.loads(done.stdout)


def describe_machine(snapfit: Path) -> Row:
    machine = run_json([str(snapfit), "devices", "--json"])
    if "error" in machine:
        sys.exit(f"cannot run {snapfit}; build it with `make`, or give --snapfit: {machine['error']}")
    info = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(":")[2].strip() for line in info if line.startswith("model name")), platform.machine())
    return {
        "cpu": name,
        "cores": machine["cpu"]["threads"],
        "gpu": machine["gpus"][0]["name"] if machine["gpus"] else None,
    }


def peer_environment() -> dict[str, str]:
    """Settings that hold a BLAS to an older processor would slow the peers unfairly."""
    return {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}


class Log:
    """Each row reaches the file at once, so that a run that is cut short keeps what it measured."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")
        self.path = path
        self.lock = threading.Lock()

    def add(self, row: Row) -> None:
        with self.lock, self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")
            print(json.dumps(row), file=sys.stderr)


def read_rows(*paths: Path) -> list[Row]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines() if line.strip()]


def figure_text(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def markdown_table(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] + ["---:"] * (len(rows[0]) - 1), *rows[1:]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
