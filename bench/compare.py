#!/usr/bin/env python3
"""Times snapfit beside PyTorch and JAX, and charts it against the fastest peer.

Writes OUT.jsonl as it goes, and then OUT.md and OUT.svg.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from results import (
    BENCH,
    SNAPFIT,
    WORKLOADS,
    Log,
    Row,
    describe_machine,
    figure_text,
    markdown_table,
    peer_environment,
    read_rows,
    run_json,
)

CPU_WORKLOADS = ["mlp", "online", "cnn", "regress", "table", "narrow"]
PEER_NAMES = {
    "torch-eager": "PyTorch",
    "torch-graph": "PyTorch graph",
    "torch-compile": "PyTorch compiled",
    "jax-scan": "JAX",
}


@dataclass
class Match:
    ours: Row
    peer: Row

    @property
    def ratio(self) -> float:
        return self.peer["us_per_step"] / self.ours["us_per_step"]

    @property
    def peer_name(self) -> str:
        return PEER_NAMES[self.peer["peer"]]


def measure(options: argparse.Namespace, log: Log) -> None:
    machine = describe_machine(options.snapfit)
    device = options.device or ("cuda" if machine["gpu"] else "cpu")
    log.add({"hardware": machine["gpu"] if device == "cuda" else f"{machine['cores']} cores of {machine['cpu']}"})
    names = options.names or (CPU_WORKLOADS if device == "cpu" else list(json.loads(options.workloads.read_text())))
    for name in names:
        command = [str(options.snapfit), "bench", str(options.workloads), name, "--device", device, "--json"]
        log.add({"workload": name} | run_json(command))
    command = [
        sys.executable,
        str(BENCH / "peers.py"),
        *names,
        "--device",
        device,
        "--workloads",
        str(options.workloads),
    ]
    command += ["--peers", options.peers] if options.peers else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=peer_environment()) as peers:
        for line in peers.stdout or ():
            log.add(json.loads(line))


def fastest_of_each(rows: list[Row]) -> list[Match]:
    timed = [row for row in rows if "us_per_step" in row]
    matches = []
    for name in dict.fromkeys(row["workload"] for row in timed):
        ranked = sorted((row for row in timed if row["workload"] == name), key=lambda row: row["us_per_step"])
        ours, peers = [row for row in ranked if "peer" not in row], [row for row in ranked if "peer" in row]
        if ours and peers:
            matches.append(Match(ours[0], peers[0]))
    return matches


def table(matches: list[Match], hardware: str) -> str:
    rows = [["workload", "engine", "snapfit, µs a step", "fastest peer", "its µs a step", "speed-up"]]
    for match in matches:
        ours = [
            match.ours["workload"],
            f"{match.ours['engine']} {match.ours['precision']}",
            figure_text(match.ours["us_per_step"]),
        ]
        rows.append([*ours, match.peer_name, figure_text(match.peer["us_per_step"]), f"{match.ratio:.2f}x"])
    return f"On {hardware}:\n\n{markdown_table(rows)}"


def draw(matches: list[Match], hardware: str, path: Path) -> None:
    import charts

    title = "A training step: snapfit's speed-up over the fastest of PyTorch and JAX"
    figure = charts.new_figure(8, 1.2 + 0.3 * len(matches), title, f"On {hardware}. The line marks the peer's speed.")
    axes = figure.subplots()
    bars = []
    for place, match in enumerate(matches):
        ours, theirs = (figure_text(row["us_per_step"]) for row in (match.ours, match.peer))
        label = f"{match.ratio:.2f}x ({ours} µs; {match.peer_name} {theirs} µs)"
        bars.append(charts.Bar(place, match.ratio, label, charts.OURS if match.ratio >= 1 else charts.PEER))
    charts.draw_bars(axes, [match.ours["workload"] for match in matches], bars)
    axes.axvline(1, color="#9aa3b0", linewidth=1, zorder=0)
    axes.set_xlim(0, 1.55 * max(1, *(match.ratio for match in matches)))
    charts.save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads (default: all, or on a CPU the small ones)")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="default: a GPU if there is one")
    parser.add_argument("--peers", help=f"among {','.join(PEER_NAMES)}")
    parser.add_argument("--workloads", type=Path, default=WORKLOADS)
    parser.add_argument("--snapfit", type=Path, default=SNAPFIT)
    parser.add_argument(
        "--out", type=Path, default=SNAPFIT.parent / "compare", help="the outputs' path, less the suffix"
    )
    parser.add_argument("--render", type=Path, nargs="+", metavar="FILE", help="measure nothing: use these JSON lines")
    options = parser.parse_args()
    if not options.render:
        measure(options, Log(options.out.with_suffix(".jsonl")))
    rows = read_rows(*(options.render or [options.out.with_suffix(".jsonl")]))
    matches = fastest_of_each(rows)
    if not matches:
        sys.exit("no workload has a time for both snapfit and a peer")
    hardware = " and ".join(dict.fromkeys(row["hardware"] for row in rows if "hardware" in row)) or "unnamed hardware"
    print(table(matches, hardware), end="")
    options.out.with_suffix(".md").write_text(table(matches, hardware), encoding="utf-8")
    draw(matches, hardware, options.out.with_suffix(".svg"))


if __name__ == "__main__":
    main()
