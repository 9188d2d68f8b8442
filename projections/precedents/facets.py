"""The values that filters test, held in memory as a sparse column for each field."""

import operator
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .scope import Test

Mask = NDArray[np.bool_]

_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
_COLUMN_BYTES, _VALUE_BYTES = 500, 12


class Facets:
    """A field's numbers are one column. Its other values are a second, of hashes that a float holds exactly."""

    def __init__(self) -> None:
        self._columns: dict[tuple[str, bool], tuple[array[int], array[float]]] = {}
        self._values = 0

    @property
    def nbytes(self) -> int:
        return len(self._columns) * _COLUMN_BYTES + self._values * _VALUE_BYTES

    def add(self, row: int, field: str, value: object) -> None:
        is_number, held = _encoded(value)
        if (column := self._columns.get((field, is_number))) is None:
            column = self._columns[field, is_number] = (array("i"), array("d"))
        column[0].append(row)
        column[1].append(held)
        self._values += 1

    def passing(self, test: Test, size: int) -> Mask:
        field, name, operand = test
        if name == "exists":
            return self._where(field, size, lambda _, values: np.ones(len(values), bool)) == operand
        if name == "absent_or":
            return ~self.passing(Test(field, "ne", operand), size)
        if name in _ORDERS:
            return self._where(field, size, lambda is_number, values: _ORDERS[name](values, operand) & is_number)
        listed = [_encoded(value) for value in (operand if name == "in" else [operand])]

        def is_listed(is_number: bool, values: NDArray[np.float64]) -> Mask:
            wanted = [held for sort, held in listed if sort == is_number]
            return (values == wanted[0] if len(wanted) == 1 else np.isin(values, wanted)) != (name == "ne")

        return self._where(field, size, is_listed)

    def _where(self, field: str, size: int, passes: Callable[[bool, NDArray[np.float64]], Mask]) -> Mask:
        mask = np.zeros(size, bool)
        for is_number in (True, False):
            if column := self._columns.get((field, is_number)):
                mask[np.array(column[0]).compress(passes(is_number, np.array(column[1])))] = True
        return mask


def _encoded(value: object) -> tuple[bool, float]:
    if isinstance(value, bool):
        return False, float(value)
    if isinstance(value, (int, float)):
        return True, float(value)
    return False, float(hash((value, "text")) >> 11)
