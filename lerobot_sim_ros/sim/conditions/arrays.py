"""Changes to a MuJoCo model that can be taken back to the very bit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Changes:
    """Writes into arrays, and remembers what they held."""

    def __init__(self) -> None:
        self._before: list[tuple[NDArray[Any], Any, NDArray[Any]]] = []

    def set(self, array: NDArray[Any], values: ArrayLike, where: Any = ...) -> None:
        """`where` is an index or a mask."""
        self._before.append((array, where, np.array(array[where])))
        array[where] = values

    def scale(self, array: NDArray[Any], factor: ArrayLike, where: Any = ...) -> None:
        """`where` is an index or a mask."""
        self.set(array, array[where] * factor, where)

    def undo(self) -> None:
        """Put every value back."""
        while self._before:
            array, where, values = self._before.pop()
            array[where] = values
