"""Fits a smooth function to three digits. Without `epochs`, the preset trains for longer and gains more."""

import numpy as np
import snapfit

X = np.random.default_rng(0).uniform(-1, 1, size=(6000, 2))
y = np.column_stack([np.sin(2 * X[:, 0] + X[:, 1]), np.exp(X[:, 0] * X[:, 1])])

model = snapfit.Regressor(preset="surrogate", epochs=120).fit(X[:5000], y[:5000])
errors = np.abs(model.predict(X[5000:]) - y[5000:])
print(f"mean error {errors.mean():.1e}, largest {errors.max():.1e}")
