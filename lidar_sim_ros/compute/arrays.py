"""The array type. Each use states its shape and element type beside it."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
