"""Names for array types, and records of arrays that split and join by element."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]  # float32 at run time, which NumPy's stubs cannot follow
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Rows:
    """A record whose fields are arrays, or such records, with the same first axis.

    Models and carried state are made of these, with one row per element. That is what lets
    them be computed in blocks, joined, stored, and cut down to the elements at hand.
    """

    def take(self, index: Any) -> Self:
        """Apply one NumPy index to every array."""
        parts = self._parts().items()
        return type(self)(
            **{n: p.take(index) if isinstance(p, Rows) else p[index] for n, p in parts}
        )

    @classmethod
    def join(cls, records: Sequence[Self], combine: Callable[..., Any] = np.concatenate) -> Self:
        """Put records one after the other, or combine their arrays in some other way."""
        parts: dict[str, Any] = {}
        for name, first in records[0]._parts().items():
            pieces = [getattr(record, name) for record in records]
            parts[name] = (
                first.join(pieces, combine) if isinstance(first, Rows) else combine(pieces)
            )
        return cls(**parts)

    def with_rows(self, index: Any, other: Self) -> Self:
        """A copy, in which these rows are the other's."""

        def overlaid(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
            own = arrays[0].copy()
            own[index] = arrays[1]
            return own

        return self.join([self, other], overlaid)

    def to_arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        """Every array, under its dotted path."""
        arrays = {}
        for name, part in self._parts().items():
            if isinstance(part, Rows):
                arrays.update(part.to_arrays(f"{prefix}{name}."))
            else:
                arrays[prefix + name] = np.ascontiguousarray(part)
        return arrays

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray[Any]], prefix: str = "", **types: type[Rows]
    ) -> Self:
        """The inverse of `to_arrays`. `types` names the records behind fields of type `Rows`."""
        parts: dict[str, Any] = {}
        for field in fields(cls):
            kind = types.get(field.name, field.type)
            if isinstance(kind, type) and issubclass(kind, Rows):
                parts[field.name] = kind.from_arrays(arrays, f"{prefix}{field.name}.")
            else:
                parts[field.name] = arrays[prefix + field.name]
        return cls(**parts)

    def _parts(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
