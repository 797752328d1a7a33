"""Tables whose columns have types: Parquet files, and polars and pandas frames."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from kpiwatch.ingest import headings, limits
from kpiwatch.ingest.archives import DamagedError
from kpiwatch.ingest.layout import naming_order
from kpiwatch.ingest.table import Batches, Numbers, Table, check_width

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def open_parquet(name: str, label: str, content: Path | bytes) -> Table:
    frame = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    is_large = isinstance(content, Path) and content.stat().st_size > limits.SMALL_FILE_BYTES
    return frame_table(name, label, frame, is_large)


def frame_table(name: str, label: str, frame: pl.LazyFrame, has_shards: bool = False) -> Table:
    try:
        schema = frame.collect_schema()
    except _FAILURES as error:
        raise _unreadable(name, error) from None
    check_width(name, len(schema))
    frame = frame.select(
        pl.nth(position).alias(heading)
        for position, (heading, dtype) in enumerate(
            zip(headings.distinct(schema), schema.dtypes(), strict=True)
        )
        if not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration)
    ).with_columns(pl.selectors.by_dtype(pl.Categorical, pl.Enum, pl.Null).cast(pl.String))

    def rows(first: int, length: int) -> pl.DataFrame:
        try:
            return frame.slice(first, length).collect()
        except _FAILURES as error:
            raise _unreadable(name, error) from None

    size = limits.BATCH_CELLS // max(12, len(schema))

    def batches(
        numbers: Numbers, first: int = 0, most: int | None = None
    ) -> Iterator[pl.DataFrame]:
        # Slices, and not a streaming query, whose read-ahead grows with the number of cores.
        each = (rows(start, size) for start in islice(count(first, size), most))
        return takewhile(len, each)

    def shards() -> list[Batches]:
        total, most = frame.select(pl.len()).collect().item(), limits.SHARD_BATCHES
        return [partial(batches, first=first, most=most) for first in range(0, total, most * size)]

    sample = rows(0, limits.SAMPLE_ROWS)
    return Table(name, label, sample, batches, shards=shards if has_shards else tuple)


def _unreadable(name: str, error: BaseException) -> DamagedError:
    reason = str(error).partition("\n")[0]
    return DamagedError(name, f"it cannot be read ({reason})", "Export it again")


def is_pandas(data: object) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(data).__mro__) and (
        hasattr(data, "reset_index")
    )


def from_pandas(frame: Any) -> pl.DataFrame:
    """Convert through NumPy, since polars' own conversion needs pyarrow."""
    frame = _by_rows(frame)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [
        (level.name or ("time" if level.dtype.kind == "M" else ""), level.to_series())
        for level in levels
        if level.name not in frame.columns and (level.name or level.dtype.kind not in "iu")
    ]
    columns += frame.items()
    names = headings.distinct(_heading(name) for name, _ in columns)
    return pl.DataFrame(
        [_series(column).alias(name) for name, (_, column) in zip(names, columns, strict=True)]
    )


def _by_rows(frame: Any) -> Any:
    """Undo what `pivot` and `stack` leave: elements across the columns, KPIs down the index."""
    if frame.ndim == 1:
        *keys, last = frame.index.names
        if frame.name is None and last is None and naming_order([str(key) for key in keys]):
            frame = frame.rename_axis([*keys, "kpi"])
    elif across := naming_order([name for name in frame.columns.names if isinstance(name, str)]):
        frame = frame.stack(across)
    return frame.to_frame(frame.name or "value") if frame.ndim == 1 else frame


def _heading(name: object) -> str:
    """`agg` heads its columns with tuples such as `("traffic", "mean")`."""
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _series(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M" and column.dt.tz is not None:
        return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if kind in "iu":  # not through floats, which would round long ids
        numbers = pl.Series(column.to_numpy(f"{kind}8", na_value=0))
        return numbers.set(pl.Series(column.isna().to_numpy()), None)
    if kind in "fb":
        return pl.Series(column.to_numpy("float64", na_value=float("nan")), nan_to_null=True)
    try:
        codes, values = column.factorize()
    except TypeError:  # lists or dictionaries, which are left out as they are in Parquet
        return pl.repeat(b"", len(column), eager=True)
    return pl.Series([None, *map(str, values)], dtype=pl.String).gather(codes + 1)
