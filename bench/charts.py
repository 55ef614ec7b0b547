"""Horizontal bar charts as SVG."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

OURS, OURS_ON_CPU, PEER = "#2563c9", "#8fb3ec", "#d9a05b"

# Text stays text, and the same figures give the same bytes.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "snapfit", "font.size": 9})


@dataclass
class Bar:
    place: int
    value: float
    label: str
    colour: str = OURS
    hatched: bool = False


def new_figure(width: float, height: float, title: str, note: str) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, fontsize=12, fontweight="bold")
    figure.supxlabel(note, fontsize=8, color="#5d6878")
    return figure


def draw_bars(axes: Any, names: list[str], bars: list[Bar]) -> None:
    for bar in bars:
        drawn = axes.barh(bar.place, bar.value, 0.72, color=bar.colour, hatch="///" * bar.hatched, edgecolor="white")
        axes.bar_label(drawn, [bar.label], padding=3, fontsize=8, bbox={"color": "white", "pad": 0})
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, metadata={"Date": None, "Creator": None})
