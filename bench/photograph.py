#!/usr/bin/env python3
"""Fits a hash grid to scikit-learn's photograph, in snapfit and in PyTorch, and prints each one's PSNR and seconds."""

from __future__ import annotations

import argparse
import math
import time

import numpy as np
import snapfit
import torch
from sklearn.datasets import load_sample_image
from snapfit.nn import HashGrid
from torch import nn

MODEL = "hashgrid(16,2) dense(64) relu dense(64) relu dense(3)"
BATCH, RATE = 16384, 0.01


def in_pytorch(points: np.ndarray, colours: np.ndarray, epochs: int, device: str) -> np.ndarray:
    torch.manual_seed(0)
    layers = [HashGrid(2, 16), nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)]
    network = nn.Sequential(*layers).to(device)
    mean, deviation = colours.mean(axis=0), colours.std(axis=0)
    x, y = torch.tensor(points, device=device), torch.tensor((colours - mean) / deviation, device=device)
    optimizer = torch.optim.Adam(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * math.ceil(len(x) / BATCH))
    for _ in range(epochs):
        for rows in torch.randperm(len(x), device=device).split(BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(x[rows]), y[rows]).backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        return network(x).cpu().numpy() * deviation + mean


def in_snapfit(points: np.ndarray, colours: np.ndarray, epochs: int, device: str) -> np.ndarray:
    model = snapfit.Regressor(
        MODEL, lr=RATE, schedule="cosine", batch=BATCH, epochs=epochs, init="torch", device=device
    )
    return model.fit(points, colours).predict(points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()
    image = load_sample_image("china.jpg")
    axes = [np.linspace(0, 1, side, dtype=np.float32) for side in image.shape[:2]]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    colours = image.reshape(-1, 3).astype(np.float32) / 255
    for name, fit in [("snapfit", in_snapfit), ("PyTorch", in_pytorch)]:
        start = time.perf_counter()
        error = np.mean((fit(points, colours, options.epochs, options.device) - colours) ** 2)
        print(f"{name}: {-10 * np.log10(error):.2f} dB in {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
