#!/usr/bin/env python3
"""Scores snapfit on a folder of tables, beside the scores of other learners.

The folder holds NAME/train.csv.gz and NAME/test.csv.gz for each table, and index.json: a list of
{"name", "target", "metric": "rmse" or "log_loss", "peers": {learner: score}}. Flags that this script
does not know go to `snapfit train`, as in: bench/tables.py FOLDER --preset quick
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from pathlib import Path

from results import SNAPFIT, Row, run_json

MLP = "sklearn_mlp"


def score(snapfit: Path, folder: Path, table: Row, flags: list[str]) -> Row:
    train, test = (str(folder / table["name"] / f"{part}.csv.gz") for part in ("train", "test"))
    start = time.perf_counter()
    result = run_json([str(snapfit), "train", train, "--target", table["target"], "--test", test, "--json", *flags])
    return result | {"wall": time.perf_counter() - start}


def cells(table: Row, result: Row) -> list[str]:
    if "error" in result:
        return [table["name"], table["metric"], result["error"]]
    ours = result["test"][table["metric"]]
    peers = table.get("peers", {})
    trees = min((value for name, value in peers.items() if name != MLP), default=None)
    beside = ["" if peer is None else f"{peer:.5g} ({ours / peer - 1:+.1%})" for peer in (trees, peers.get(MLP))]
    return [table["name"], table["metric"], f"{ours:.5g}", *beside, f"{result['wall']:.2f}", result["engine"]]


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

    heading = ["table", "metric", "snapfit", "best trees", "scikit-learn's MLP", "seconds", "engine"]
    print_row(heading)
    print_row(["---"] * len(heading))
    failed = False
    for table in tables:
        result = score(arguments.snapfit, arguments.folder, table, flags)
        failed |= "error" in result
        print_row(cells(table, result))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
