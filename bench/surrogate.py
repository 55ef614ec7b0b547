#!/usr/bin/env python3
"""Fits smooth functions with the surrogate preset, and prints each one's errors on new points and its seconds.

Errors are shares of each output's deviation, and the seconds are those of training alone.
"""

from __future__ import annotations

import argparse

import numpy as np
import snapfit


def four(x: np.ndarray) -> np.ndarray:
    a, b, c, d = x[:, :4].T
    return (np.sin(2 * a + b) * np.exp(c / 2) + a * d / 2) / 0.8


def six(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = x.T
    return np.sin(2 * a * b) + np.log(3 + c + d) * np.cos(e) + f**2 / (2 + a)


def spectrum(x: np.ndarray) -> np.ndarray:
    height, place, width = x.T[:, :, None]
    return (1 + height / 2) * np.exp(-((np.linspace(-2, 2, 1000) - place / 2) ** 2) / (2 + width))


FUNCTIONS = {"four": (four, 4), "six": (six, 6), "spectrum": (spectrum, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"among {', '.join(FUNCTIONS)} (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rows", type=int, default=20000)
    options = parser.parse_args()
    for name in options.names or FUNCTIONS:
        function, inputs = FUNCTIONS[name]
        random = np.random.default_rng(0)
        x, new = random.uniform(-1, 1, (options.rows, inputs)), random.uniform(-1, 1, (10000, inputs))
        y = function(x)
        model = snapfit.Regressor(preset="surrogate", device=options.device).fit(x, y)
        seconds = model.seconds_["train"]
        errors = (model.predict(new) - function(new)) / y.std(axis=0)
        print(f"{name}: RMSE {np.sqrt(np.mean(errors**2)):.2g}, largest {np.abs(errors).max():.2g}, {seconds:.2f} s")


if __name__ == "__main__":
    main()
