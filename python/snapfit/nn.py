"""The layers that `torch.nn` lacks. `from_torch` takes them and `to_torch` makes them. This module needs PyTorch."""

import itertools
import math

import torch
from torch import Tensor, nn

__all__ = ["Embed", "FlatLinear", "Fourier", "HashGrid", "Residual", "Sine"]


class Residual(nn.Sequential):
    """`residual(LAYERS)`: adds the block's input to its output."""

    def forward(self, x: Tensor) -> Tensor:
        value = x.clone()  # A first layer may work in place.
        for layer in self:
            value = layer(value)
        return x + value


class Sine(nn.Module):
    """`sin(w)`."""

    def __init__(self, w: float = 1.0) -> None:
        super().__init__()
        self.w = w

    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(self.w * x)


class FlatLinear(nn.Linear):
    """`dense` on an image, which it flattens first."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.flatten(1), self.weight, self.bias)


class Embed(nn.ModuleList):
    """`embed`: an `Embedding` for each of the last inputs. A number out of range gives the nearest category."""

    def forward(self, x: Tensor) -> Tensor:
        plain = x.shape[1] - len(self)
        parts = [x[:, :plain]]
        for index, table in enumerate(self):
            parts.append(table(x[:, plain + index].clamp(0, table.num_embeddings - 1).long()))
        return torch.cat(parts, dim=1)


class Fourier(nn.Module):
    """`fourier(n,sigma=s)`: sin(2 pi B x) and then cos(2 pi B x), where B is the buffer `frequencies`."""

    frequencies: Tensor

    def __init__(self, in_features: int, n: int, sigma: float = 1.0) -> None:
        super().__init__()
        self.in_features, self.sigma = in_features, sigma
        self.register_buffer("frequencies", sigma * torch.randn(n, in_features))

    def forward(self, x: Tensor) -> Tensor:
        # Not a matrix product, which a GPU may round to tf32.
        turns = (x[:, None, :] * self.frequencies).sum(dim=2)
        angles = 2 * math.pi * (turns - turns.round())
        return torch.cat([angles.sin(), angles.cos()], dim=1)


class HashGrid(nn.Module):
    """`hashgrid`. Its `weight` has the vectors of one level after another."""

    _FACTORS = (1, 2654435761, 805459861, 3674653429)

    def __init__(
        self,
        in_features: int,
        levels: int,
        features: int = 2,
        entries: int = 32768,
        base: int = 16,
        growth: float = 1.5,
    ) -> None:
        super().__init__()
        self.in_features, self.levels, self.features = in_features, levels, features
        self.entries, self.base, self.growth = entries, base, growth
        # Repeated products round as the library's do.
        scales = itertools.accumulate(range(levels - 1), lambda scale, _: scale * growth, initial=float(base))
        self._cells = [int(scale) for scale in scales]
        self._sizes = [min((cells + 1) ** in_features, entries) for cells in self._cells]
        self.weight = nn.Parameter(torch.empty(sum(self._sizes), features).uniform_(-1e-4, 1e-4))

    def forward(self, x: Tensor) -> Tensor:
        x = x.clamp(0, 1)
        tables = self.weight.split(self._sizes)
        return torch.cat(
            [self._level(x, cells, table) for cells, table in zip(self._cells, tables, strict=True)], dim=1
        )

    def _level(self, x: Tensor, cells: int, table: Tensor) -> Tensor:
        position = x * cells
        cell = position.detach().floor().clamp(max=cells - 1)
        is_hashed = (cells + 1) ** self.in_features > self.entries
        # Each input doubles the corners.
        weights, entries = x.new_ones(len(x), 1), x.new_zeros(len(x), 1, dtype=torch.long)
        for i in range(self.in_features):
            share, low = (position - cell)[:, i : i + 1], cell[:, i : i + 1].long()
            weights = torch.cat([weights * (1 - share), weights * share], dim=1)
            if is_hashed:
                entries = torch.cat([entries ^ (place * self._FACTORS[i]) for place in (low, low + 1)], dim=1)
            else:
                entries = torch.cat([entries + place * (cells + 1) ** i for place in (low, low + 1)], dim=1)
        return (weights[..., None] * nn.functional.embedding(entries % self.entries, table)).sum(dim=1)
