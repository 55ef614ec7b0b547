"""Stores a corner of a photograph as a function of position, with and without an encoding of that position."""

import numpy as np
import snapfit
from sklearn.datasets import load_sample_image

image = load_sample_image("china.jpg")[100:164, 150:214] / 255
points, colours = np.indices(image.shape[:2]).reshape(2, -1).T, image.reshape(-1, 3)

psnr = {}
for name, text, rate in [
    ("plain", "dense(64) relu dense(64) relu dense(3)", 0.01),
    ("SIREN", "dense(64) sin(30) dense(64) sin(30) dense(3)", 0.002),
    ("Fourier", "fourier(64,sigma=10) dense(64) relu dense(3)", 0.01),
    ("hash grid", "hashgrid(5,2,base=8) dense(64) relu dense(3)", 0.01),
]:
    model = snapfit.Regressor(text, lr=rate, schedule="cosine", batch=256, epochs=60).fit(points, colours)
    psnr[name] = -10 * np.log10(np.mean((model.predict(points) - colours) ** 2))
    print(f"{name}: {psnr[name]:.1f} dB")
