"""Learns unit vectors with a loss that PyTorch differentiates. With a GPU, no row or output leaves it."""

import snapfit
import torch

device = "cuda" if torch.cuda.is_available() and snapfit.devices()["gpus"] else "cpu"
torch.manual_seed(0)


def simulate(rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    points = torch.rand(rows, 2, device=device) * 2 - 1
    angles = 3 * points[:, 0] * points[:, 1]
    return points, torch.stack([angles.cos(), angles.sin()], dim=1)


network = snapfit.Regressor("dense(64) silu dense(64) silu dense(2)", input_shape=[2], lr=0.01, device=device)
trainer = snapfit.Trainer(network)
for _ in range(500):
    points, directions = simulate(256)
    outputs = trainer.forward(points).requires_grad_()
    loss = 1 - torch.cosine_similarity(outputs, directions).mean()
    trainer.backward(torch.autograd.grad(loss, outputs)[0])

points, directions = simulate(1000)
similarity = torch.cosine_similarity(trainer.predict(points), directions).mean().item()
print(f"mean cosine {similarity:.4f} on {device}")
