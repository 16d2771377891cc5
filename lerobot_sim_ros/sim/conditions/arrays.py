"""Makes changes to the arrays of a MuJoCo model that can be undone exactly."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Changes:
    """Modifies arrays in place, and remembers their old values so that the changes can be undone."""

    def __init__(self) -> None:
        self._before: list[tuple[NDArray[Any], Any, NDArray[Any]]] = []

    def set(self, array: NDArray[Any], values: ArrayLike, where: Any = ...) -> None:
        """Assign `values` to `array[where]`, and remember the old values. `where` is an index or a mask."""
        self._before.append((array, where, np.array(array[where])))
        array[where] = values

    def scale(self, array: NDArray[Any], factor: ArrayLike, where: Any = ...) -> None:
        """Multiply `array[where]` by `factor`, and remember the old values. `where` is an index or a mask."""
        self.set(array, array[where] * factor, where)

    def undo(self) -> None:
        """Restore every changed array to its original values."""
        while self._before:
            array, where, values = self._before.pop()
            array[where] = values
