"""The ladder's PyTorch rungs, a JSON line each. ladder.py starts this, and sends a line when its turn comes."""

from __future__ import annotations

import argparse
import itertools
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from ladder_cases import CASES, Case
from peer_torch import GRAPH_STEPS, Graph, Trainer
from results import Row
from torch.utils.data import DataLoader, TensorDataset
from workload import Problem, initialise, parse

Batch = Iterable[torch.Tensor]

WORKERS = (0, 1, 2, 4, 8)
WARM_UP_STEPS = 3
# The ten DataLoader rungs are too slow to finish anyway, so they get a smaller share of the time.
LOADER_SHARE = 0.2


class Job:
    def __init__(self, case: Case, folder: Path, device: str) -> None:
        self.case, self.folder, self.device, self.workload = case, folder, device, case.workload
        self.problem = Problem(parse(self.workload["model"]), [], self.features("train"), self.load("train-y"))
        initialise(self.problem.layers, self.workload["input"], self.problem.weights)
        self.x, self.y = torch.from_numpy(self.problem.x), torch.from_numpy(self.problem.y)
        self.test_x, self.test_y = torch.tensor(self.features("test"), device=device), self.load("test-y")
        self.full_batch = self.workload["batch"] == len(self.x)

    def load(self, part: str) -> np.ndarray:
        return np.load(self.case.file(self.folder, part))

    def features(self, part: str) -> np.ndarray:
        x = self.load(f"{part}-x")
        return (x / np.float32(255) if x.dtype == np.uint8 else x).reshape(-1, *self.workload["input"])

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def score(self, trainer: Trainer) -> float:
        with torch.no_grad():
            parts = self.test_x.to(trainer.dtype).split(1000)
            outputs = torch.cat([trainer.forward(trainer.layers, iter(trainer.weights), x) for x in parts])
        predicted = outputs.float().cpu().numpy()
        if self.case.metric == "accuracy":
            return float((predicted.argmax(1) == self.test_y).mean())
        return float(1 - ((predicted - self.test_y) ** 2).mean() / self.test_y.var())

    def timed(self, trainer: Trainer, work: Iterator[int], seconds: float) -> Row:
        """`work` trains, and yields the steps that it has just taken."""
        with torch.no_grad():  # Undoes the warm-up. Plain SGD has no other state.
            for weight, initial in zip(trainer.weights, self.problem.weights, strict=True):
                weight.copy_(torch.from_numpy(initial))
        self.wait()
        steps, start, finished = 0, time.perf_counter(), True
        for taken in work:
            steps += taken
            if time.perf_counter() - start > seconds:
                finished = False
                break
        self.wait()
        elapsed = time.perf_counter() - start
        return self.case.result(self.folder, steps, elapsed, self.score(trainer)) | {"finished": finished}

    def eager(self, epoch: Callable[[], Iterable[Batch]], seconds: float) -> Row:
        trainer = Trainer(self.workload, self.problem, self.device, "fp32")

        def step(batch: Batch) -> int:
            x, y = (tensor.to(self.device, non_blocking=True) for tensor in batch)
            trainer.step(trainer.loss(x, y))
            return 1

        batches = itertools.chain.from_iterable(epoch() for _ in range(self.case.epochs))
        # A loader's workers start during the warm-up. A full batch skips the loader, which takes a second for it.
        for batch in [(self.x, self.y)] if self.full_batch else itertools.islice(batches, WARM_UP_STEPS):
            step(batch)
        return self.timed(trainer, map(step, batches), seconds)

    def indexed(self, seconds: float) -> Row:
        def epoch() -> Iterable[Batch]:
            if self.full_batch:
                return [(self.x, self.y)]
            return ((self.x[rows], self.y[rows]) for rows in torch.randperm(len(self.x)).split(self.workload["batch"]))

        return self.eager(epoch, seconds)

    def with_loader(self, workers: int, pinned: bool, seconds: float) -> Row:
        rows = TensorDataset(self.x, self.y)
        loader = DataLoader(rows, self.workload["batch"], shuffle=True, num_workers=workers, pin_memory=pinned)
        return self.eager(lambda: loader, seconds)

    def tuned(self, precision: str, seconds: float) -> Row:
        trainer = Trainer(self.workload, self.problem, self.device, precision)
        batch, rows = self.workload["batch"], len(self.x)
        order = torch.zeros([GRAPH_STEPS, batch], dtype=torch.int64, device=self.device)
        graph = Graph(trainer.resident_steps(self.problem, order))
        shuffled = torch.cat([torch.randperm(rows, device=self.device) for _ in range(self.case.epochs)])

        def work() -> Iterator[int]:
            for launch, chosen in enumerate(shuffled.split(order.numel())):
                if len(chosen) < order.numel():
                    return
                order.copy_(chosen.view_as(order))
                graph()
                if launch % 50 == 49:  # Keeps the queue short enough for the time limit to hold.
                    self.wait()
                yield GRAPH_STEPS

        return self.timed(trainer, work(), seconds)


def rungs(job: Job, seconds: float) -> Iterator[tuple[str, Callable[[], Row]]]:
    if job.device == "cpu":
        yield "PyTorch on the CPU", partial(job.indexed, seconds)
        return
    # An epoch of one batch gives workers nothing to do side by side.
    for workers, pinned in itertools.product(WORKERS[:1] if job.full_batch else WORKERS, (False, True)):
        name = f"PyTorch DataLoader, workers {workers}{', pinned' * pinned}"
        yield name, partial(job.with_loader, workers, pinned, LOADER_SHARE * seconds)
    for precision in ("tf32", "bf16"):
        yield f"PyTorch tuned, {precision}", partial(job.tuned, precision, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("seconds", type=float)
    parser.add_argument("cases", nargs="+")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")
    torch.manual_seed(0)
    # The first optimizer takes seconds of imports. The GPU is not touched until our turn.
    torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0)
    print(flush=True)
    if not sys.stdin.readline():
        return
    for job in (Job(case, options.folder, options.device) for case in CASES if case.name in options.cases):
        for name, measure in rungs(job, options.seconds):
            try:
                row = measure()
            except RuntimeError as error:  # One failing rung must not hide the others.
                row = {"error": repr(error)[:300]}
            print(json.dumps({"case": job.case.name, "rung": name, "family": "peer"} | row), flush=True)


if __name__ == "__main__":
    main()
