"""Small whole numbers in place of repeated text, so that each distinct value is examined once."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Codebook:
    """Numbers the distinct rows of some columns in the order in which they first appear."""

    def __init__(self) -> None:
        self.entries = pl.DataFrame()

    def encode(self, keys: pl.DataFrame) -> NDArray[np.int32]:
        keys = keys.rename({name: str(position) for position, name in enumerate(keys.columns)})
        if not self.entries.width:
            self.entries = keys.head(4096).unique(maintain_order=True)
        codes = self._look_up(keys)
        if codes.has_nulls():
            unknown = codes.is_null().arg_true()
            new = keys[unknown]
            self.entries = pl.concat([self.entries, new.unique(maintain_order=True)], rechunk=True)
            codes = codes.scatter(unknown, self._look_up(new))
        return codes.cast(pl.Int32).to_numpy()

    def _look_up(self, keys: pl.DataFrame) -> pl.Series:
        numbered = self.entries.with_row_index("code")
        return keys.join(numbered, keys.columns, "left", nulls_equal=True, maintain_order="left")[
            "code"
        ]


class Occurrences:
    """Says of each row how often its key has come before, in this call or an earlier one."""

    def __init__(self) -> None:
        self._seen = np.empty(0, np.uint64)

    def number(self, *keys: NDArray[np.int32]) -> NDArray[np.int64]:
        key = pl.DataFrame({str(at): part for at, part in enumerate(keys)}).hash_rows().to_numpy()
        order = np.argsort(key, kind="stable")
        ordered = key[order]
        before = np.searchsorted(self._seen, ordered, "right") - self._seen.searchsorted(ordered)
        numbers = np.empty(len(key), np.int64)
        numbers[order] = before + np.arange(len(key)) - np.searchsorted(ordered, ordered)
        self._seen = np.sort(np.concatenate([self._seen, ordered]), kind="stable")
        return numbers


def add_counts(totals: NDArray[np.int64], codes: NDArray[np.int32], size: int) -> NDArray[np.int64]:
    """The totals, grown to `size`, plus one for each code."""
    counts = np.bincount(codes, minlength=size)
    counts[: len(totals)] += totals
    return counts
