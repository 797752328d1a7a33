"""A table that is made block by block, as a polars lazy frame."""

from collections.abc import Callable, Iterator
from contextvars import copy_context

import polars as pl
from polars.io.plugins import register_io_source


def scan_blocks(blocks: Callable[[], Iterator[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """Each time the frame is collected or sunk, `blocks` is called anew."""
    caller = copy_context()  # for its resources, as polars calls from threads of its own

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        steps, context = blocks(), caller.copy()
        while (block := context.run(next, steps, None)) is not None:
            if most is not None:
                block, most = block.head(most), max(0, most - block.height)
            block = block if predicate is None else block.filter(predicate)
            yield block if columns is None else block.select(columns)
            if most == 0:
                return

    return register_io_source(source, schema=schema)
