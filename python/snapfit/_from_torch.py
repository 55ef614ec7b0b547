"""A PyTorch module as model text and weights."""

from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch import nn

from ._errors import InputError
from .nn import Embed, FlatLinear, Fourier, HashGrid, Residual, Sine

PLAIN: dict[type, str] = {
    nn.Identity: "identity",
    nn.ReLU: "relu",
    nn.LeakyReLU: "leaky_relu",
    nn.SELU: "selu",
    nn.GELU: "gelu",
    nn.SiLU: "silu",
    nn.Mish: "mish",
    nn.Tanh: "tanh",
    nn.Sigmoid: "sigmoid",
    nn.Flatten: "flatten",
}
"""The modules whose layers take no argument and have no weights."""

WITH_ARGUMENT: dict[type, tuple[str, str]] = {
    nn.ELU: ("elu", "alpha"),
    nn.Softplus: ("softplus", "beta"),
    Sine: ("sin", "w"),
}

POOLS: dict[type, str] = {
    nn.MaxPool2d: "maxpool",
    nn.AvgPool2d: "avgpool",
    nn.MaxPool1d: "maxpool1d",
    nn.AvgPool1d: "avgpool1d",
}

_BATCH_NORM = {"track_running_stats": [True]}
_ONES, _ZEROS = [1, (1,), (1, 1)], [0, (0,), (0, 0)]
_MAX_POOL: dict[str, list[Any]] = {
    "padding": _ZEROS,
    "dilation": _ONES,
    "ceil_mode": [False],
    "return_indices": [False],
}
_FIXED: dict[type, dict[str, list[Any]]] = {
    nn.Conv2d: {"dilation": _ONES, "groups": [1], "padding_mode": ["zeros"]},
    nn.Conv1d: {"groups": [1], "padding_mode": ["zeros"]},
    nn.MaxPool2d: _MAX_POOL,
    nn.MaxPool1d: _MAX_POOL,
    nn.AvgPool1d: {"padding": _ZEROS, "ceil_mode": [False]},
    nn.AdaptiveAvgPool1d: {"output_size": _ONES},
    nn.AvgPool2d: {"padding": _ZEROS, "ceil_mode": [False], "divisor_override": [None]},
    nn.AdaptiveAvgPool2d: {"output_size": _ONES},
    nn.BatchNorm1d: _BATCH_NORM,
    nn.BatchNorm2d: _BATCH_NORM,
    nn.LayerNorm: {"eps": [1e-5]},
    nn.Embedding: {"max_norm": [None], "padding_idx": [None], "scale_grad_by_freq": [False]},
    nn.LeakyReLU: {"negative_slope": [0.01]},
    nn.GELU: {"approximate": ["none"]},
    nn.Softplus: {"threshold": [20]},
    nn.Flatten: {"start_dim": [1], "end_dim": [-1]},
    nn.Softmax: {"dim": [1, -1, None]},
    nn.LogSoftmax: {"dim": [1, -1, None]},
}
"""The arguments that snapfit's layers do not have, with the values that mean what those layers do."""

_FOR_IMAGES = (nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.BatchNorm2d)
_FOR_SIGNALS = (nn.Conv1d, nn.MaxPool1d, nn.AvgPool1d)
# On an image, these work along one axis only.
_FOR_FEATURES = (nn.Linear, nn.BatchNorm1d, nn.Softmax, nn.LogSoftmax)


class Translation:
    """Types are matched exactly, since a subclass may compute anything."""

    def __init__(self, module: nn.Module, input_shape: list[int] | None) -> None:
        if not isinstance(module, nn.Module):
            raise InputError(f"from_torch needs a torch.nn.Module, not {type(module).__name__}")
        self.weights: dict[str, Any] = {}
        self._changes: dict[str, list[str]] = {}
        self._seen: set[int] = set()
        self._flat = input_shape is None or len(input_shape) == 1
        self._signals = any(type(each) in _FOR_SIGNALS for each in module.modules())
        self._shape = input_shape
        self._may_show_shape = True
        self.text = self._block(_layers_of("", module), "")
        if self._shape is None:
            raise InputError("the module does not show the size of its rows: give `input_shape`")
        self.input_shape = self._shape

    def notices(self) -> list[str]:
        return [f"`fit` will {change}: {', '.join(places)}" for change, places in self._changes.items()]

    def _block(self, layers: Iterator[tuple[str, nn.Module]], prefix: str) -> str:
        return " ".join(self._layer(path, layer, f"{prefix}{index}.") for index, (path, layer) in enumerate(layers))

    def _layer(self, path: str, layer: Any, key: str) -> str:
        kind = type(layer)
        self._check(path, layer)
        if kind in PLAIN:
            self._flat = self._flat or kind is nn.Flatten
            return PLAIN[kind]
        if kind in WITH_ARGUMENT:
            name, argument = WITH_ARGUMENT[kind]
            return f"{name}({float(getattr(layer, argument))})"
        if kind is nn.Dropout:
            return f"dropout({float(layer.p)})"
        if kind in (nn.Softmax, nn.LogSoftmax):
            return "softmax"
        if kind in POOLS:
            return f"{POOLS[kind]}({_side(path, layer, 'kernel_size')},{_side(path, layer, 'stride')})"
        if kind in (nn.AdaptiveAvgPool2d, nn.AdaptiveAvgPool1d):
            return "globalavgpool"
        if kind is Residual:
            return f"residual({self._block(_children_of(path, layer), key)})"
        if kind is Embed:
            tables = [self._table(*child, f"{key}{i}.") for i, child in enumerate(_children_of(path, layer))]
            return f"embed({','.join(tables)})"
        return self._weighted_layer(path, layer, key)

    def _weighted_layer(self, path: str, layer: Any, key: str) -> str:
        kind = type(layer)
        if kind in (nn.Linear, FlatLinear):
            self._show_shape([layer.in_features])
            self._flat = True
            return f"dense({layer.out_features}{self._take_product(path, layer, key)})"
        if kind in (nn.Conv2d, nn.Conv1d):
            return f"{_convolution(path, layer)}{self._take_product(path, layer, key)})"
        if kind is Fourier:
            self._take(path, layer, key, "frequencies")
            self._show_shape([layer.in_features])
            return f"fourier({len(layer.frequencies)},{float(layer.sigma)})"
        if kind is HashGrid:
            self._take(path, layer, key, "weight")
            self._show_shape([layer.in_features])
            return f"hashgrid({layer.levels},{layer.features},{layer.entries},{layer.base},{float(layer.growth)})"
        if kind in (nn.BatchNorm1d, nn.BatchNorm2d):
            return self._batch_norm(path, layer, key)
        if kind is nn.LayerNorm:
            self._take(path, layer, key, "weight", "bias")
            if layer.weight is None:  # Its shape shows whether it spans a whole row.
                self.weights[key + "weight"] = torch.ones(layer.normalized_shape)
            return "layernorm"
        if kind is nn.PReLU:
            self._take(path, layer, key, "weight")
            if layer.num_parameters == 1:
                self.weights[key + "weight"] = self.weights[key + "weight"].reshape(())
                self._note("learn a slope for each channel, in place of one for all", path, layer)
            return "prelu"
        hint = "; for a block that adds its input, use snapfit.nn.Residual" if list(layer.children()) else ""
        _refuse(path, layer, f"snapfit has no such layer{hint}")

    def _take_product(self, path: str, layer: Any, key: str) -> str:
        """Return the argument that says that the layer has no bias, if it has none."""
        self._take(path, layer, key, "weight")
        if layer.bias is None:
            return ",bias=false"
        self._take(path, layer, key, "bias")
        return ""

    def _batch_norm(self, path: str, layer: Any, key: str) -> str:
        if not 1e-12 <= layer.eps <= 0.1:
            _refuse(path, layer, f"eps={layer.eps!r} is not supported, only from 1e-12 to 0.1")
        scale = layer.weight is not None and layer.weight.requires_grad
        if scale:
            self._take(path, layer, key, "weight")
        else:
            self.weights[key + "weight"] = 1.0 if layer.weight is None else layer.weight.to("cpu", torch.float32)
        self._take(path, layer, key, "bias", "running_mean", "running_var")
        if not layer.momentum:
            self._note("update running statistics with a momentum of 0.1", path, layer)
        given = [f"momentum={float(layer.momentum)}"] if layer.momentum not in (None, 0, 0.1) else []
        given += [f"eps={float(layer.eps)}"] if layer.eps != 1e-5 else []
        given += [] if scale else ["scale=false"]
        return f"batchnorm({','.join(given)})" if given else "batchnorm"

    def _table(self, path: str, table: Any, key: str) -> str:
        if type(table) is not nn.Embedding:
            _refuse(path, table, "an Embed holds only Embedding modules")
        self._check(path, table)
        self._take(path, table, key, "weight")
        self._may_show_shape = False
        return f"{table.num_embeddings},{table.embedding_dim}"

    def _check(self, path: str, layer: Any) -> None:
        kind = type(layer)
        for argument, allowed in _FIXED.get(kind, {}).items():
            value = getattr(layer, argument)
            if (tuple(value) if isinstance(value, list) else value) not in allowed:
                _refuse(path, layer, f"{argument}={value!r} is not supported, only {allowed[0]!r}")
        if kind in _FOR_IMAGES and self._flat:
            _refuse(path, layer, "it needs images: give `input_shape` as (channels, height, width)")
        if kind in _FOR_IMAGES and self._signals:
            _refuse(path, layer, "it is for images, but the module has layers for signals")
        if kind in (*_FOR_SIGNALS, nn.AdaptiveAvgPool1d) and (self._flat or len(self._shape or ()) != 2):
            _refuse(path, layer, "it needs signals: give `input_shape` as (channels, length)")
        if kind is nn.AdaptiveAvgPool1d and not self._signals:
            _refuse(path, layer, "only a Conv1d, a MaxPool1d or an AvgPool1d makes snapfit read its rows as signals")
        if kind in _FOR_FEATURES and not self._flat and not (self._signals and kind is nn.BatchNorm1d):
            _refuse(path, layer, f"it gets {'signals' if self._signals else 'images'}, and needs a Flatten before it")

    def _show_shape(self, shape: list[int]) -> None:
        if self._shape is None and self._may_show_shape:
            self._shape = shape

    def _take(self, path: str, layer: Any, key: str, *names: str) -> None:
        for name in names:
            tensor = getattr(layer, name)
            if tensor is None:
                self.weights[key + name] = 1.0 if name == "weight" else 0.0
                self._note(f"learn a {name} where the module has none", path, layer)
                continue
            if tensor.is_meta or not tensor.is_floating_point():
                _refuse(path, layer, f"its {name} holds no real numbers")
            self.weights[key + name] = tensor.detach().to("cpu", torch.float32)
            if isinstance(tensor, nn.Parameter) and not tensor.requires_grad:
                self._note(
                    "train, unless `freeze` names their layers, weights that are frozen in the module", path, layer
                )
            if id(tensor) in self._seen:
                self._note("train a copy of weights that are shared in the module", path, layer)
            self._seen.add(id(tensor))

    def _note(self, change: str, path: str, layer: nn.Module) -> None:
        places = self._changes.setdefault(change, [])
        if _name(path, layer) not in places:
            places.append(_name(path, layer))


def _name(path: str, layer: nn.Module) -> str:
    return f"{type(layer).__name__} at '{path}'" if path else type(layer).__name__


def _refuse(path: str, layer: nn.Module, cause: str) -> NoReturn:
    raise InputError(f"from_torch cannot take {_name(path, layer)}: {cause}")


def _layers_of(path: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        _refuse(path, module, "it has a hook, which may change what it computes")
    if isinstance(module, nn.Sequential) and type(module).forward is nn.Sequential.forward:
        yield from _children_of(path, module)
    else:
        yield path, module


def _children_of(path: str, block: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    # `named_children` would skip a module that is used twice.
    for name, child in block._modules.items():
        yield from _layers_of(f"{path}.{name}" if path else name, child)


def _convolution(path: str, layer: Any) -> str:
    """Return its text, up to where the bias goes."""
    kernel, stride, dilation = (_side(path, layer, name) for name in ("kernel_size", "stride", "dilation"))
    reach = dilation * (kernel - 1)
    if layer.padding == "same" and reach % 2 == 1:
        _refuse(path, layer, "padding='same' is uneven round a kernel of even size")
    named = {"same": reach // 2, "valid": 0}
    pad = named[layer.padding] if layer.padding in named else _side(path, layer, "padding")
    shared = f"{layer.out_channels},{kernel},{stride},{pad}"
    return f"conv({shared}" if type(layer) is nn.Conv2d else f"conv1d({shared},{dilation}"


def _side(path: str, layer: nn.Module, argument: str) -> int:
    value = getattr(layer, argument)
    sides = set(value) if isinstance(value, tuple | list) else {value}
    if len(sides) != 1:
        _refuse(path, layer, f"{argument}={value!r} must be the same in both directions")
    return int(sides.pop())
