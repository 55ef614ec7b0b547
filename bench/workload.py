"""Workloads as the peers need them: layers, initial weights and random rows."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Layer = tuple[str, Any]
Workload = dict[str, Any]
Runner = tuple[Callable[[], object], int]  # A blocking call, and the steps that it takes.


@dataclass
class Problem:
    layers: list[Layer]
    weights: list[np.ndarray]
    x: np.ndarray
    y: np.ndarray


def parse(text: str) -> list[Layer]:
    tokens = iter(re.findall(r"residual\(|\w+(?:\([^()]*\))?|\)", text))

    def block() -> list[Layer]:
        layers: list[Layer] = []
        for token in tokens:
            if token == ")":
                break
            if token == "residual(":
                layers.append(("residual", block()))
                continue
            name, _, arguments = token.partition("(")
            has_steps = "stride" in arguments or "dilation" in arguments or ("pool" in name and "," in arguments)
            if name in ("dropout", "fourier", "hashgrid") or has_steps:
                raise ValueError(f"this timer does not support {token}")
            layers.append((name.removesuffix("1d"), [int(number) for number in re.findall(r"\d+", arguments)]))
        return layers

    return block()


def padding(arguments: list[int]) -> int:
    return arguments[2] if len(arguments) > 2 else 0


def initialise(layers: list[Layer], shape: list[int], weights: list[np.ndarray]) -> list[int]:
    """Appends each layer's He-normal weight and zero bias to `weights`, and returns the output's shape."""
    random = np.random.default_rng(len(weights))
    for name, arguments in layers:
        if name in ("dense", "conv"):
            fan_in = [shape[0], *[arguments[1]] * (len(shape) - 1)] if name == "conv" else [math.prod(shape)]
            weight = random.normal(0, math.sqrt(2 / math.prod(fan_in)), [arguments[0], *fan_in])
            weights += [weight.astype(np.float32), np.zeros(arguments[0], np.float32)]
            sides = [side + 2 * padding(arguments) - arguments[1] + 1 for side in shape[1:] if name == "conv"]
            shape = [arguments[0], *sides]
        elif name in ("batchnorm", "layernorm"):
            weights += [np.ones(shape[0], np.float32), np.zeros(shape[0], np.float32)]
        elif name == "maxpool":
            shape = [shape[0], *(side // arguments[0] for side in shape[1:])]
        elif name == "flatten":
            shape = [math.prod(shape)]
        elif name == "residual":
            initialise(arguments, shape, weights)
    return shape


def random_problem(workload: Workload) -> Problem:
    layers = parse(workload["model"])
    weights: list[np.ndarray] = []
    outputs = initialise(layers, workload["input"], weights)[0]
    if "models" in workload:
        weights = [np.stack([weight] * workload["models"]) for weight in weights]
    random, rows = np.random.default_rng(0), workload["rows"]
    x = random.random([rows, *workload["input"]], np.float32)
    if workload["loss"] == "mse":
        return Problem(layers, weights, x, random.random([rows, outputs], np.float32))
    return Problem(layers, weights, x, random.integers(0, outputs, size=(rows,)))


def random_batches(workload: Workload, steps: int) -> np.ndarray:
    """Each step's rows. A full batch needs none."""
    batch = 0 if workload["batch"] == workload["rows"] else workload["batch"]
    return np.random.default_rng(1).integers(0, workload["rows"], [steps, batch])
