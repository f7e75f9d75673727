"""Arrays in, records out. Matrices hold one variable per row: shape (variables, n)."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
