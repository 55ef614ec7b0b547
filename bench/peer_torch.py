"""A workload's training step in PyTorch, tuned as an expert would."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.nn.functional as F
from workload import Layer, Problem, Runner, Workload, padding, random_batches, random_problem

GRAPH_STEPS = 20


class Trainer:
    def __init__(self, workload: Workload, problem: Problem, device: str, precision: str) -> None:
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("highest" if precision == "fp32" else "high")
        self.workload, self.layers, self.device = workload, problem.layers, device
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.weights = [self.place(weight).requires_grad_() for weight in problem.weights]
        self.optimizer: torch.optim.Optimizer
        if workload["optimizer"] == "sgd":
            self.optimizer = torch.optim.SGD(self.weights, workload["lr"], fused=True)
        else:
            kind = torch.optim.AdamW if workload["optimizer"] == "adamw" else torch.optim.Adam
            self.optimizer = kind(self.weights, workload["lr"], fused=True, capturable=device == "cuda")

    def place(self, array: np.ndarray) -> torch.Tensor:
        tensor = torch.tensor(array, device=self.device)
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor

    def forward(self, layers: list[Layer], weights: Iterator[torch.Tensor], h: torch.Tensor) -> torch.Tensor:
        for name, arguments in layers:
            if name == "dense":
                h = F.linear(h.flatten(1), next(weights).to(self.dtype), next(weights).to(self.dtype))
            elif name == "conv":
                conv = F.conv2d if h.dim() == 4 else F.conv1d
                h = conv(h, next(weights).to(self.dtype), next(weights).to(self.dtype), padding=padding(arguments))
            elif name == "batchnorm":
                h = F.batch_norm(h, None, None, next(weights), next(weights), training=True)
            elif name == "layernorm":
                h = F.layer_norm(h, h.shape[-1:], next(weights).to(self.dtype), next(weights).to(self.dtype))
            elif name == "maxpool":
                h = (F.max_pool2d if h.dim() == 4 else F.max_pool1d)(h, arguments[0])
            elif name == "flatten":
                h = h.flatten(1)
            elif name == "residual":
                h = h + self.forward(arguments, weights, h)
            else:
                h = getattr(F, name)(h)
        return h

    def loss(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        def of_one(weights: list[torch.Tensor]) -> torch.Tensor:
            outputs = self.forward(self.layers, iter(weights), x).float()
            return ((outputs - y) ** 2).mean() if self.workload["loss"] == "mse" else F.cross_entropy(outputs, y)

        return torch.vmap(of_one)(self.weights).sum() if "models" in self.workload else of_one(self.weights)

    def step(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def resident_steps(self, problem: Problem, order: torch.Tensor, compiled: bool = False) -> Callable[[], None]:
        """A call that takes a step for each row of `order`, with all the data on the device."""
        x, y = self.place(problem.x).to(self.dtype), self.place(problem.y)

        def batch_loss(rows: torch.Tensor) -> torch.Tensor:
            return self.loss(x, y) if self.workload["batch"] == len(x) else self.loss(x[rows], y[rows])

        if compiled:
            torch.compiler.reset()
        loss = torch.compile(batch_loss, dynamic=False) if compiled else batch_loss

        def steps() -> None:
            for rows in order:
                self.step(loss(rows))

        return steps


class Graph:
    """Runs `work` once, then records it as a CUDA graph."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work  # The graph holds raw pointers to this closure's tensors.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            work()
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            work()

    def __call__(self) -> None:
        self.graph.replay()


def runner(workload: Workload, device: str, mode: str, precision: str) -> Runner:
    problem = random_problem(workload)
    order = torch.tensor(random_batches(workload, GRAPH_STEPS), device=device)
    steps = Trainer(workload, problem, device, precision).resident_steps(problem, order, mode == "compile")
    if device == "cpu":
        return steps, GRAPH_STEPS
    launch = steps if mode == "eager" else Graph(steps)
    launches = 5

    def run() -> None:
        for _ in range(launches):
            launch()
        torch.cuda.synchronize()

    return run, launches * GRAPH_STEPS
