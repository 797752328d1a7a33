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
        # Exports are sorted by time or by element, so one of the two comes in long stretches.
        changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
        if 8 * keys.head(512).select(changes.sum()).item() >= min(512, keys.height):
            return self._encode(keys)
        firsts = np.union1d(0, keys.select(changes).to_series().arg_true())
        return np.repeat(self._encode(keys[firsts]), np.diff(firsts, append=keys.height))

    def _encode(self, keys: pl.DataFrame) -> NDArray[np.int32]:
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
        found = keys.join(numbered, keys.columns, "left", nulls_equal=True, maintain_order="left")
        return found["code"]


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


def add_counts(totals: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The sum of counts by code, of which the later cover more codes."""
    return counts + np.pad(totals, (0, len(counts) - len(totals)))
