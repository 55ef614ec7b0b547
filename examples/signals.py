"""Tells two rhythms apart in three channels of different units, and writes the model as C for a microcontroller."""

import numpy as np
import snapfit

random = np.random.default_rng(0)
y = random.integers(2, size=400)
phases = random.uniform(0, 2 * np.pi, size=(400, 3, 1))
waves = np.sin(np.where(y, 0.5, 0.3)[:, None, None] * np.arange(64) + phases) + random.normal(0, 0.5, (400, 3, 64))
X = waves * [[0.001], [1], [500]] + [[0], [9.8], [100_000]]

model = snapfit.Classifier("conv1d(8,5) relu maxpool1d(2) conv1d(8,3,dilation=2) relu globalavgpool dense(2)", lr=0.01)
accuracy = model.fit(X[:300], y[:300]).score(X[300:], y[300:])
model.export_c("rhythm.c", prefix="rhythm")
print(f"accuracy {accuracy:.2f}")
