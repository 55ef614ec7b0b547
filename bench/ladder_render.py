"""The ladder's JSON lines as a Markdown table and an SVG chart."""

from __future__ import annotations

import math
from pathlib import Path

from ladder_cases import CASES, Case
from results import Row, figure_text, markdown_table

PARTIAL_TIME = "* timed on part of an epoch"
PARTIAL_SCORE = "a score in brackets is from a run that was cut short"


def time_text(row: Row) -> str:
    seconds = row["seconds_per_epoch"]
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{figure_text(seconds * scale)} {unit}{'*' if row['epochs'] < 1 and not row['finished'] else ''}"


def score_text(row: Row, case: Case) -> str:
    text = f"{row['score']:.2%}" if case.metric == "accuracy" else f"{row['score']:.4f}"
    return text if row["finished"] else f"({text})"


class Ladder:
    def __init__(self, rows: list[Row]) -> None:
        machine = rows[0]
        self.hardware = ", ".join(filter(None, [machine["gpu"], machine["cpu"]]))
        self.hardware += f" (reference on 1 core, the other CPU rungs on {machine['cpu_rung_cores']})"
        self.errors = [row for row in rows if "error" in row]
        self.rows = {(row["case"], row["rung"]): row for row in rows if "seconds_per_epoch" in row}
        self.cases = [case for case in CASES if any(name == case.name for name, _ in self.rows)]
        # Lanes finish in any order. Each rung of snapfit has its place; PyTorch's follow, the CPU's first.
        ordered = sorted(self.rows.values(), key=lambda row: (row.get("place", math.inf), "CPU" not in row["rung"]))
        self.rungs = list(dict.fromkeys(row["rung"] for row in ordered))

    def speed_up(self, row: Row) -> str:
        reference = self.rows.get((row["case"], "reference"))
        return f"{figure_text(reference['seconds_per_epoch'] / row['seconds_per_epoch'])}x" if reference else "-"

    def table(self) -> str:
        parts = [f"On {self.hardware}. {PARTIAL_TIME}; {PARTIAL_SCORE}.\n"]
        for case in self.cases:
            lines = [["rung", "time an epoch", "speed-up", f"test {case.metric}"]]
            for rung in self.rungs:
                if row := self.rows.get((case.name, rung)):
                    lines.append([rung, time_text(row), self.speed_up(row), score_text(row, case)])
            parts.append(f"### {case.title}, {case.epochs} epoch{'s' * (case.epochs > 1)}\n\n{markdown_table(lines)}")
            parts += [f"{row['rung']} did not run: {row['error']}\n" for row in self.errors if row["case"] == case.name]
        return "\n".join(parts).replace("*", "\\*")

    def draw(self, path: Path) -> None:
        import charts

        colours = {"cpu": charts.OURS_ON_CPU, "gpu": charts.OURS, "peer": charts.PEER}
        title = "Time an epoch (log scale, shorter is faster), and the speed-up over serial code"
        note = f"{self.hardware}\nHatched and {PARTIAL_TIME}"
        figure = charts.new_figure(max(8, 2.6 + 2.5 * len(self.cases)), 1.6 + 0.22 * len(self.rungs), title, note)
        for axes, case in zip(
            figure.subplots(1, len(self.cases), sharey=True, squeeze=False)[0], self.cases, strict=True
        ):
            bars = []
            for place, rung in enumerate(self.rungs):
                if row := self.rows.get((case.name, rung)):
                    label = f"{time_text(row)} ({self.speed_up(row)})"
                    bars.append(
                        charts.Bar(place, row["seconds_per_epoch"], label, colours[row["family"]], "*" in label)
                    )
            axes.set_xscale("log")
            charts.draw_bars(axes, self.rungs, bars)
            low, high = min(bar.value for bar in bars) / 3, max(bar.value for bar in bars)
            axes.set_xlim(low, high * (high / low) ** 0.7)
            axes.xaxis.set_visible(False)
            axes.spines["bottom"].set_visible(False)
            axes.set_title(case.title, loc="left", fontsize=10)
        charts.save(figure, path)
