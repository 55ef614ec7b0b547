"""A model as a PyTorch module, built from the library's formulas. They are described in snapfit/formulas.hpp."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ._errors import InputError
from ._from_torch import PLAIN, POOLS, WITH_ARGUMENT
from .nn import Embed, FlatLinear, Fourier, HashGrid, Residual

Fields = dict[str, Any]

_PLAIN = {name: kind for kind, name in PLAIN.items()}
_POOLS = {name: kind for kind, name in POOLS.items()}
_WITH_ARGUMENT = {name: kind for kind, (name, _) in WITH_ARGUMENT.items()}


class Predictor(nn.Module):
    """The mean of `decode(member(encode(x)))` over `members`, each of which is an `nn.Sequential`."""

    def __init__(
        self, formulas: Fields, members: list[Fields], task: str, order: list[int], places: list[int], width: int
    ) -> None:
        super().__init__()
        encode_arrays = EncodeSignals if formulas["channel_scales"] else EncodeImages
        self.encode = EncodeColumns(formulas, places, width) if formulas["columns"] else encode_arrays(formulas)
        # A new layer draws weights, which must not move the caller's random stream.
        with torch.random.fork_rng(devices=[]):
            self.members = nn.ModuleList(_Builder(formulas, weights).network() for weights in members)
        self.decode = DecodeValues(formulas) if task == "regression" else DecodeProbabilities(formulas, task, order)
        self.views = Views(formulas["views"]) if formulas["views"] else None
        self.offset = formulas["offset"]
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        inputs = self.encode(x).to(next(self.members.parameters()).dtype)
        outputs = [member(inputs) if self.views is None else self.views(member, inputs) for member in self.members]
        values = torch.stack([self.decode(each.flatten(1)) for each in outputs]).mean(dim=0)
        if self.offset:
            column, center = self.offset
            given, gaps = self.encode.read(x)
            exposures = (given[:, column] - center).exp().masked_fill(gaps[:, column], math.nan)
            values = values * (exposures if values.dim() == 1 else exposures[:, None])
        return values.to(torch.promote_types(x.dtype, torch.float32))


class Views(nn.Module):
    """Test-time augmentation: the weighted sum of a member's outputs for some views of each image."""

    def __init__(self, views: list[tuple[list[int], float]]) -> None:
        super().__init__()
        self.weights = [weight for _, weight in views]
        self.register_buffer("sources", torch.tensor([sources for sources, _ in views]))

    def forward(self, member: nn.Module, images: Tensor) -> Tensor:
        shown = [images.flatten(2)[:, :, self.sources[i]].reshape(images.shape) for i in range(len(self.weights))]
        return torch.stack([weight * member(view) for weight, view in zip(self.weights, shown, strict=True)]).sum(dim=0)


class _Builder:
    def __init__(self, formulas: Fields, weights: Fields) -> None:
        self._layers = formulas["layers"]
        self._flat = len(formulas["input"]) == 1
        self._signals = bool(formulas["channel_scales"])
        self._inputs = formulas["input"][0]
        self._weights = weights

    def network(self) -> nn.Sequential:
        network = nn.Sequential(*self._block(self._layers, "")).float()
        network.load_state_dict({key: torch.from_numpy(values) for key, values in self._weights.items()})
        return network

    def _block(self, layers: list[Fields], prefix: str) -> list[nn.Module]:
        return [self._layer(layer, f"{prefix}{index}.") for index, layer in enumerate(layers)]

    def _layer(self, layer: Fields, key: str) -> nn.Module:
        name, was_flat = layer["name"], self._flat
        self._flat = was_flat or name in ("flatten", "dense")
        if name in _PLAIN:
            return _PLAIN[name]()
        if name in _WITH_ARGUMENT:
            return _WITH_ARGUMENT[name](layer["argument"])
        if name in _POOLS:
            return _POOLS[name](layer["kernel"], layer["stride"])
        shape: Any = self._weights[key + "weight"].shape if key + "weight" in self._weights else ()
        bias = key + "bias" in self._weights
        match name:
            case "dense":
                return (nn.Linear if was_flat else FlatLinear)(shape[1], shape[0], bias)
            case "conv":
                return nn.Conv2d(shape[1], shape[0], layer["kernel"], layer["stride"], layer["pad"], bias=bias)
            case "whiten":
                whiten = nn.Conv2d(shape[1], shape[0], layer["kernel"])
                whiten.weight.requires_grad_(False)
                return whiten
            case "conv1d":
                window = layer["kernel"], layer["stride"], layer["pad"], layer["dilation"]
                return nn.Conv1d(shape[1], shape[0], *window, bias=bias)
            case "fourier":
                return Fourier(self._inputs, len(self._weights[key + "frequencies"]), layer["argument"])
            case "hashgrid":
                return HashGrid(self._inputs, *layer["grid"])
            case "globalavgpool":
                return (nn.AdaptiveAvgPool1d if self._signals else nn.AdaptiveAvgPool2d)(1)
            case "batchnorm":
                eps, momentum, scale = layer["norm"]
                kind = nn.BatchNorm1d if was_flat or self._signals else nn.BatchNorm2d
                norm = kind(shape[0], float(f"{eps:.7g}"), float(f"{momentum:.7g}"))
                norm.weight.requires_grad_(scale)
                return norm
            case "layernorm":
                return nn.LayerNorm(shape)
            case "prelu":
                return nn.PReLU(shape[0])
            case "dropout":
                return nn.Dropout(layer["rate"])
            case "residual":
                return Residual(*self._block(layer["body"], key))
            case "embed":
                return Embed(nn.Embedding(*self._weights[f"{key}{i}.weight"].shape) for i in range(layer["tables"]))
        raise InputError(f"to_torch has no module for the layer {name}")


def _doubles(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)


class EncodeColumns(nn.Module):
    """Takes the columns of training, or only those of `names`. It works in doubles, as the library does."""

    def __init__(self, formulas: Fields, places: list[int], width: int) -> None:
        super().__init__()
        names, missing, fills, categories = zip(*formulas["columns"], strict=True)
        self.names = list(names)
        self.width = width
        self.register_buffer("places", torch.tensor(places))
        self.register_buffer("fills", _doubles(fills))
        most = max(map(len, missing))
        self.register_buffer("missing", _doubles([values + [math.nan] * (most - len(values)) for values in missing]))
        self.codes = nn.ModuleList(_Codes(i, known) for i, known in enumerate(categories) if known is not None)
        by_kind: dict[str, list[Any]] = {}
        for place, (kind, *constants) in enumerate(formulas["inputs"]):
            by_kind.setdefault(kind, []).append((place, *constants))
        searched = [(kind, row) for kind in ("rank", "lookup") for row in by_kind.pop(kind, [])]
        self.inputs = nn.ModuleList(_Inputs(kind, rows, formulas["largest_input"]) for kind, rows in by_kind.items())
        self.inputs.extend(_Search(kind, row, *formulas["lookups"][int(row[2])]) for kind, row in searched)
        written = [row for rows in by_kind.values() for row in rows] + [row for _, row in searched]
        self.register_buffer("order", torch.tensor([row[0] for row in written]).argsort())

    def forward(self, given: Tensor) -> Tensor:
        x, gaps = self.read(given)
        return torch.cat([inputs(x, gaps) for inputs in self.inputs], dim=1)[:, self.order]

    def read(self, given: Tensor) -> tuple[Tensor, Tensor]:
        """Return each column's number or code, and where the gaps were."""
        if given.dim() < 2 or math.prod(given.shape[1:]) not in (self.width, len(self.names)):
            raise InputError(f"the model takes rows of {self.width} features, but the tensor is {tuple(given.shape)}")
        given = given.flatten(1)
        if given.shape[1] != len(self.names):
            given = given[:, self.places]
        x = given.to(self.fills.dtype)
        gaps = x.isnan() | (x[..., None] == self.missing).any(dim=2)
        x = torch.where(gaps, self.fills, x)
        for codes in self.codes:
            x = x.index_copy(1, codes.column, (codes(given) * ~gaps[:, codes.column]).to(x.dtype))
        return x, gaps


class _Codes(nn.Module):
    def __init__(self, column: int, categories: list[float]) -> None:
        super().__init__()
        # A last one that nothing equals gives every search a place to end.
        known, places = _doubles([*categories, math.inf]).sort()
        self.register_buffer("column", torch.tensor([column]))
        self.register_buffer("known", known)
        self.register_buffer("codes", (places + 1) % len(places))

    def forward(self, given: Tensor) -> Tensor:
        x = given[:, self.column].detach()
        x = x if x.is_floating_point() else x.to(self.known.dtype)
        known = self.known.to(x.dtype)  # So that 0.1 is found as a float too.
        places = torch.searchsorted(known, x.contiguous()).clamp(max=len(known) - 1)
        return self.codes[places] * (known[places] == x)


class _Inputs(nn.Module):
    """All the inputs of one kind."""

    def __init__(self, kind: str, rows: list[Any], largest: float) -> None:
        super().__init__()
        self.kind, self.largest = kind, largest
        self.register_buffer("columns", torch.tensor([row[1] for row in rows]))
        self.register_buffer("constants", _doubles([row[2:] for row in rows]).T.contiguous())

    def extra_repr(self) -> str:
        return f"{self.kind}, {len(self.columns)}"

    def forward(self, values: Tensor, gaps: Tensor) -> Tensor:
        x = values[:, self.columns]
        a, b, c, gain = self.constants.unbind()
        if self.kind == "scaled":
            z = ((x - a) / b).clamp(-self.largest, self.largest)
            return gain * z / torch.sqrt(1 + c * z * z)
        if self.kind == "bin":
            # A clamp would give an x on an edge the slopes of both bins.
            is_past = (x > b) | ((x == b) & (c == 0))
            return gain * torch.where(x < a, -1.0, torch.where(is_past, 1.0, 2 * (x - a) / (b - a) - 1))
        if self.kind == "wave":
            return gain * torch.sin(2 * math.pi * (torch.fmod(x, a) / a) + b)
        return gain * (x == a if self.kind == "equals" else gaps[:, self.columns])


class _Search(nn.Module):
    """One input that is found in a table: a number's bin, or a statistic of categories."""

    def __init__(self, kind: str, row: Any, keys: list[float], values: list[float]) -> None:
        super().__init__()
        self.kind, self.column, self.other, self.factor = kind, row[1], int(row[3]), int(row[4])
        # A last key that nothing reaches gives every search a place to end.
        last = [math.inf] if kind == "rank" else [torch.iinfo(torch.int64).max]
        self.register_buffer(
            "known", _doubles(keys + last) if kind == "rank" else torch.tensor([*map(int, keys), *last])
        )
        self.register_buffer("found", _doubles(values))

    def extra_repr(self) -> str:
        return f"{self.kind}, {len(self.known) - 1}"

    def forward(self, values: Tensor, gaps: Tensor) -> Tensor:
        x = values[:, [self.column]].detach()
        if self.kind == "rank":
            return torch.searchsorted(self.known, x).to(x.dtype)
        keys = x.long() * self.factor + values[:, [self.other]].long()
        places = torch.searchsorted(self.known, keys)
        return self.found[(places + 1) * (self.known[places] == keys)]


class EncodeImages(nn.Module):
    def __init__(self, formulas: Fields) -> None:
        super().__init__()
        self.shape = tuple([1, *formulas["input"]] if len(formulas["input"]) == 2 else formulas["input"])
        self.division = formulas["division"]
        self.channels_last = formulas["channels_last"]

    def forward(self, given: Tensor) -> Tensor:
        images = self._arranged(given)
        x = images.to(torch.promote_types(images.dtype, torch.float32))
        if self.division == "bytes":
            flat = x.flatten(1)
            are_bytes = ((flat >= 0) & (flat <= 255) & (flat == flat.round())).all(dim=1) & (flat > 1).any(dim=1)
            return torch.where(are_bytes[:, None], flat / 255, flat).reshape(x.shape)
        return x / 255 if self.division == "all" or (self.division == "typed" and given.dtype == torch.uint8) else x

    def _arranged(self, given: Tensor) -> Tensor:
        row, last = tuple(given.shape[1:]), (*self.shape[1:], self.shape[0])
        is_flat = row == (math.prod(self.shape),)
        is_last = (row == last or is_flat) if self.channels_last else row == last != self.shape
        if is_last and len(self.shape) == 3:
            return given.reshape(-1, *last).permute(0, 3, 1, 2)
        same_values = len(self.shape) == 1 and math.prod(row) == self.shape[0]
        if not (is_flat or same_values or self.shape in (row, (1, *row))):
            raise InputError(
                f"the model takes images of the shape {self.shape}, but the tensor is {tuple(given.shape)}"
            )
        return given.reshape(-1, *self.shape)


class EncodeSignals(nn.Module):
    def __init__(self, formulas: Fields) -> None:
        super().__init__()
        self.shape = tuple(formulas["input"])
        self.register_buffer("centers", _doubles(formulas["channel_centers"])[:, None])
        self.register_buffer("scales", _doubles(formulas["channel_scales"])[:, None])

    def forward(self, given: Tensor) -> Tensor:
        if tuple(given.shape[1:]) not in (self.shape, (math.prod(self.shape),)):
            raise InputError(
                f"the model takes signals of the shape {self.shape}, but the tensor is {tuple(given.shape)}"
            )
        return (given.reshape(-1, *self.shape) - self.centers) / self.scales


class DecodeValues(nn.Module):
    def __init__(self, formulas: Fields) -> None:
        super().__init__()
        self.register_buffer("centers", _doubles(formulas["centers"]))
        self.register_buffer("scales", _doubles(formulas["scales"]))
        self.register_buffer("rates", _doubles(formulas["rates"]))

    def forward(self, outputs: Tensor) -> Tensor:
        z = outputs.to(self.scales.dtype)
        values = self.centers + self.scales * torch.where(self.rates != 0, (self.rates * z).exp(), z)
        return values.squeeze(1)


class DecodeProbabilities(nn.Module):
    def __init__(self, formulas: Fields, task: str, order: list[int]) -> None:
        super().__init__()
        self.kind, self.task = formulas["output"], task
        self.least, self.most = formulas["probabilities"]
        self.register_buffer("order", torch.tensor(order))

    def forward(self, outputs: Tensor) -> Tensor:
        if self.kind == "softmax":
            return outputs.softmax(dim=1)[:, self.order]
        yes = outputs.sigmoid() if self.kind == "sigmoid" else outputs.clamp(self.least, self.most)
        if self.task == "classification":
            yes = torch.cat([1 - yes, yes], dim=1) if yes.shape[1] == 1 else yes / yes.sum(dim=1, keepdim=True)
        return yes[:, self.order]
