"""Times the Python package: its import, and repeated fits. Usage: python_fit.py MNIST_FOLDER [DEVICE]"""

import gzip
import importlib
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

REPEATS = 7


def read_idx(folder: Path, stem: str, header_bytes: int) -> Any:
    content = next(folder.glob(f"{stem}*")).read_bytes()
    return np.frombuffer(gzip.decompress(content) if content[0] else content, np.uint8, offset=header_bytes)


def time_fits(name: str, estimator: Any, X: Any, y: Any) -> None:
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        estimator.fit(X, y)
        times.append(1000 * (time.perf_counter() - start))
    parts = ", ".join(f"{part} {1000 * seconds:.1f}" for part, seconds in estimator.seconds_.items())
    print(
        f"{name}: first {times[0]:.0f} ms, second {times[1]:.1f} ms, median {statistics.median(times[1:]):.1f} ms "
        f"(last: {parts}); score {estimator.score(X, y):.4f}; {estimator.engine_}"
    )


def main(mnist: Path, device: str) -> None:
    importlib.import_module("sklearn")
    start = time.perf_counter()
    snapfit = importlib.import_module("snapfit")
    print(f"import: {1000 * (time.perf_counter() - start):.0f} ms")

    workloads = json.loads(Path(__file__).with_name("workloads.json").read_text())
    X, y = read_idx(mnist, "train-images", 16).reshape(-1, 784), read_idx(mnist, "train-labels", 8)
    mlp = snapfit.Classifier(workloads["mlp"]["model"], optimizer="sgd", lr=0.1, batch=64, epochs=5, device=device)
    time_fits("mlp", mlp, X, y)

    X = np.random.default_rng(0).normal(size=(1000, 16)).astype(np.float32)
    settings = {name: workloads["narrow"][name] for name in ("model", "optimizer", "lr", "batch")}
    time_fits("narrow", snapfit.Regressor(**settings, epochs=200, device=device), X, np.sin(X[:, 0]) + X[:, 1])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "auto")
