"""Learns from rows that arrive a hundred at a time, scoring each lot before it learns from it."""

import numpy as np
import snapfit
from sklearn.datasets import load_digits

X, y = load_digits(return_X_y=True)
lots = np.array_split(np.random.default_rng(0).permutation(len(X)), 18)

model = snapfit.Classifier("dense(64) relu dense(10)", lr=0.005, batch=10)
model.partial_fit(X[lots[0]], y[lots[0]], classes=range(10))
scores = []
for lot in lots[1:]:
    scores.append(model.score(X[lot], y[lot]))
    model.partial_fit(X[lot], y[lot])
print(f"accuracy {scores[0]:.2f} at first, and {scores[-1]:.2f} at last")
