#!/usr/bin/env python3
"""Scores snapfit on a folder of tables, beside the scores of other learners.

The folder holds NAME/train.csv.gz and NAME/test.csv.gz for each table, and index.json: a list of
{"name", "target", "metric": "rmse" or "log_loss", "categorical": [columns], "peers": {learner: score}}.
Flags that this script does not know go to `snapfit train`, as in: bench/tables.py FOLDER --preset quick
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

from results import SNAPFIT, Row, run_json

PEERS = ["lightgbm_tuned", "catboost", "realmlp"]


def score(snapfit: Path, folder: Path, table: Row, flags: list[str]) -> Row:
    train, test = (str(folder / table["name"] / f"{part}.csv.gz") for part in ("train", "test"))
    flags = flags + [word for column in table.get("categorical", []) for word in ("--categorical", column)]
    start = time.perf_counter()
    result = run_json([str(snapfit), "train", train, "--target", table["target"], "--test", test, "--json", *flags])
    return result | {"wall": time.perf_counter() - start}


def ratios(table: Row, result: Row) -> dict[str, float]:
    """Our error over each peer's."""
    return {peer: result["test"][table["metric"]] / error for peer, error in table.get("peers", {}).items()}


def cells(table: Row, result: Row) -> list[str]:
    if "error" in result:
        return [table["name"], table["metric"], result["error"]]
    known = ratios(table, result)
    beside = [f"{known[peer] - 1:+.1%}" if peer in known else "" for peer in PEERS]
    ours = f"{result['test'][table['metric']]:.5g}"
    return [table["name"], table["metric"], ours, *beside, f"{result['wall']:.2f}", result["engine"]]


def print_summary(scored: list[dict[str, float]]) -> None:
    for peer in PEERS:
        if known := [table[peer] for table in scored if peer in table]:
            wins, mean = sum(ratio < 1 for ratio in known), statistics.geometric_mean(known)
            print(f"{peer}: ahead on {wins} of {len(known)}, geometric mean {mean:.3f}, worst {max(known):.3f}")


def print_row(row: list[str]) -> None:
    print("| " + " | ".join(row) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", metavar="NAME", help="score just this table; may repeat")
    parser.add_argument("--snapfit", type=Path, default=SNAPFIT)
    arguments, flags = parser.parse_known_args()
    index = arguments.folder / "index.json"
    if not index.is_file():
        sys.exit(f"{index} is missing: see --help")
    tables = [table for table in json.loads(index.read_text()) if table["name"] in (arguments.only or [table["name"]])]
    if not tables:
        sys.exit(f"{index} lists no such table")

    heading = ["table", "metric", "snapfit", *PEERS, "seconds", "engine"]
    print_row(heading)
    print_row(["---"] * len(heading))
    scored = []
    for table in tables:
        result = score(arguments.snapfit, arguments.folder, table, flags)
        print_row(cells(table, result))
        if "error" not in result:
            scored.append(ratios(table, result))
    print_summary(scored)
    sys.exit(0 if len(scored) == len(tables) else 1)


if __name__ == "__main__":
    main()
