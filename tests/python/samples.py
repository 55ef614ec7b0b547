"""Small data sets, and the command line."""

import subprocess
import sys

import numpy as np
import pandas as pd
import snapfit

# Tests run side by side, and their networks are too small to gain from threads.
SMALL = {"device": "cpu", "threads": 1}


def classifier(model="dense(16) relu dense(3)", **parameters):
    return snapfit.Classifier(model, **SMALL | {"lr": 0.02, "epochs": 10} | parameters)


def regressor(model="dense(16) relu dense(1)", **parameters):
    return snapfit.Regressor(model, **SMALL | {"lr": 0.02, "epochs": 10} | parameters)


def blobs(rows=150, seed=0):
    y = np.arange(rows) % 3
    return np.random.default_rng(seed).normal(size=(rows, 4)) + 5 * np.eye(4)[y], y


def slope(rows=200, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 3)) * [1, 10, 0.1] + [0, 100, 1]
    return X, 50 + 3 * X[:, 0] + 0.1 * X[:, 1]


def images(shape, rows=60):
    y = np.arange(rows) % 3
    noise = np.random.default_rng(0).integers(0, 120, size=(rows, *shape))
    return (noise + 60 * y.reshape(-1, *[1] * len(shape))).astype(np.uint8), y


def signals(rows=120):
    """Three channels of 20 samples, in very different units."""
    waves = np.random.default_rng(0).normal(size=(rows, 3, 20))
    return waves * [[0.001], [1], [300]] + [[0], [9.8], [5000]], waves[:, 1:, :10].mean(axis=(1, 2)) * 4


def field(inputs, rows=400):
    unit = np.random.default_rng(0).random((rows, inputs))
    return 50 * unit - 10, np.sin(4 * unit.sum(axis=1) / inputs**0.5)


def houses(rows=240, seed=0):
    """Numbers, categories, booleans and times, most of them with gaps, and the prices."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": random.integers(120, 800, rows) / 4,
            "city": random.choice(["Oslo", "Köln", "Rome"], rows),
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 4000, rows) * 6, unit="h"),
            "garden": random.random(rows) < 0.5,
            "rooms": random.integers(1, 7, rows),
        }
    )
    price = 2000 * frame.area + 80_000 * (frame.city == "Oslo") + 30_000 * frame.garden
    for step, name in enumerate(["area", "city", "sold"], start=29):
        frame.loc[::step, name] = None
    return frame, price.rename("price")


def command(*words, check=True):
    done = subprocess.run(["snapfit", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done
