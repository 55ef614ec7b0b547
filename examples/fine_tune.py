"""Adapts a model to a second task with few rows, holding its first two dense layers fixed."""

import numpy as np
import snapfit

X = np.random.default_rng(0).uniform(-2, 2, (3000, 2))
old, new = np.sin(X[:, 0]) + X[:, 1] ** 2 / 2, 2 * np.sin(X[:, 0]) - X[:, 1] ** 2 / 2

model = snapfit.Regressor("dense(32) tanh dense(32) tanh dense(1)", lr=0.01, epochs=30).fit(X, old)
hidden = model.features(X)

model.set_params(warm_start=True, freeze=[0, 2], epochs=500, lr=0.03).fit(X[:200], new[:200])
assert (model.features(X) == hidden).all()
score = model.score(X[200:], new[200:])
print(f"R² {score:.3f} on the new task")
