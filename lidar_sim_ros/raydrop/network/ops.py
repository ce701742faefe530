"""What a backend provides. Images are batch x rows x columns x channels, and wrap round in azimuth."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple, Protocol

Tensor = Any  # the backend's array
Weights = Mapping[str, Tensor]
LEAK = 0.2
GAIN = 2**0.5  # follows every activation; it is folded into the weights before it


class Conv(Protocol):
    def __call__(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        stride: int = 1,
        plus: Tensor | None = None,
        activate: bool = False,
    ) -> Tensor:
        """leaky_relu(x * weight + bias + plus), perhaps with spare channels of zeros at the end.

        `weight` is 3 x 3 x in x out, or for a 1x1 layer in x out or batch x in x out. Rows beyond the image
        are zero. `plus` may be overwritten.
        """


class Upsample(Protocol):
    def __call__(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """Double both sizes with the filter [1, 3, 3, 1], and add `plus`, which may be overwritten."""


class Ops(NamedTuple):
    xp: ModuleType  # numpy or torch
    conv: Conv
    upsample: Upsample


def dense(weights: Weights, name: str, x: Tensor, rate: float = 1.0) -> Tensor:
    """A linear layer. Stored weights have unit variance, so that all layers learn at one pace."""
    weight = weights[f"{name}.weight"]
    return (x @ weight) * (rate / len(weight) ** 0.5) + weights[f"{name}.bias"] * rate
