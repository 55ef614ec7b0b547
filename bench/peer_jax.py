"""A workload's training steps in JAX, as one jitted scan."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from workload import Layer, Runner, Workload, padding, random_batches, random_problem


def forward(layers: list[Layer], weights: Iterator[jax.Array], h: jax.Array) -> jax.Array:
    dtype = h.dtype
    for name, arguments in layers:
        if name == "dense":
            h = h.reshape(len(h), -1) @ next(weights).astype(dtype).T + next(weights).astype(dtype)
        elif name == "conv":
            pad = [(padding(arguments), padding(arguments))] * (h.ndim - 2)
            kernel, bias = next(weights).astype(dtype), next(weights).astype(dtype)
            orders = ("NHWC", "OIHW", "NHWC") if h.ndim == 4 else ("NWC", "OIW", "NWC")
            h = jax.lax.conv_general_dilated(h, kernel, [1] * len(pad), pad, dimension_numbers=orders) + bias
        elif name in ("batchnorm", "layernorm"):
            normal = jax.nn.standardize(h.astype(jnp.float32), tuple(range(h.ndim - 1)) if name == "batchnorm" else -1)
            h = (normal * next(weights) + next(weights)).astype(dtype)
        elif name == "maxpool":
            window = (1, *[arguments[0]] * (h.ndim - 2), 1)
            h = jax.lax.reduce_window(h, -jnp.inf, jax.lax.max, window, window, "VALID")
        elif name == "flatten":
            h = h.reshape(len(h), -1)
        elif name == "residual":
            h = h + forward(arguments, weights, h)
        else:
            h = getattr(jax.nn, name)(h)
    return h


def runner(workload: Workload, device: str, precision: str) -> Runner:
    """Compiles, but runs nothing yet."""
    jax.config.update("jax_platforms", device)
    problem = random_problem(workload)
    dtype = jnp.bfloat16 if precision == "bf16" else jnp.float32
    x, y = jax.device_put((np.ascontiguousarray(np.moveaxis(problem.x.astype(dtype), 1, -1)), problem.y))

    def loss(weights: list[jax.Array], x: jax.Array, y: jax.Array) -> jax.Array:
        outputs = forward(problem.layers, iter(weights), x).astype(jnp.float32)
        if workload["loss"] == "mse":
            return ((outputs - y) ** 2).mean()
        return optax.softmax_cross_entropy_with_integer_labels(outputs, y).mean()

    gradient = jax.vmap(jax.grad(loss), (0, None, None)) if "models" in workload else jax.grad(loss)
    optimizer = getattr(optax, workload["optimizer"])(workload["lr"])
    parameters = sum(weight.size for weight in problem.weights)
    if device == "cuda":
        heavy = parameters > 2e6 or 10_000 < workload["batch"] < workload["rows"]
    else:
        heavy = parameters * workload["batch"] > 8e6
    many_images = problem.x.ndim > 2 and problem.x[0].size * workload["batch"] * workload.get("models", 1) > 5e5
    order = jax.device_put(random_batches(workload, 100 if heavy or many_images else 1000))

    @jax.jit
    def scan(state: Any, x: jax.Array, y: jax.Array, order: jax.Array) -> Any:
        def step(state: Any, rows: jax.Array) -> tuple[Any, None]:
            weights, moments = state
            batch = (x, y) if workload["batch"] == workload["rows"] else (x[rows], y[rows])
            updates, moments = optimizer.update(gradient(weights, *batch), moments, weights)
            return (optax.apply_updates(weights, updates), moments), None

        return jax.lax.scan(step, state, order, unroll=10 if device == "cuda" and not heavy else 1)[0]

    # Zeros from NumPy spare the compiling of a kernel for each shape.
    moments = jax.tree.map(
        lambda like: np.zeros(like.shape, like.dtype), jax.eval_shape(optimizer.init, problem.weights)
    )
    state = jax.device_put((problem.weights, moments))
    compiled = scan.lower(state, x, y, order).compile()
    return lambda: jax.block_until_ready(compiled(state, x, y, order)), len(order)
