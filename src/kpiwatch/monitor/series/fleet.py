"""The elements that have ever reported, and where each of them is."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.folders import is_present
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.cell_tables import overlaid, read_tables
from kpiwatch.monitor.workspace import Workspace

_SINCE = " first seen"


class Fleet:
    """Tables of elements are read again when they change. A bad one leaves things as they were."""

    def __init__(self, workspace: Workspace, aliases: Mapping[str, str]) -> None:
        self._workspace, self._aliases = workspace, aliases
        self._path = workspace.store / "elements.parquet"
        self._seen = pl.DataFrame(schema={"element": pl.String, _SINCE: pl.Int64})
        if is_present(self._path):
            renamed = pl.read_parquet(self._path, glob=False).sort(_SINCE, descending=True)
            renamed = renamed.with_columns(pl.col("element").replace(aliases))
            self._seen = renamed.unique("element", keep="first").sort("element")
        self._tables: dict[str, pl.DataFrame] = {}
        self._described: tuple[object, object, pl.DataFrame] = None, None, self._seen
        self.problem: str | None = None

    @property
    def size(self) -> int:
        return self._seen.height

    @property
    def first_seen(self) -> pl.Series:
        return self._seen[_SINCE]

    def enter(self, elements: pl.DataFrame, time: int) -> None:
        """What the latest file says of an element holds."""
        new = elements.join(self._seen, "element", "anti").with_columns(
            pl.lit(time, pl.Int64).alias(_SINCE)
        )
        seen = pl.concat([self._seen, new], how="diagonal_relaxed")
        seen = seen.update(elements, on="element").sort("element")
        if not seen.equals(self._seen):
            with self._workspace.writing(self._path) as draft:
                seen.write_parquet(draft)
            self._seen = seen

    def described(self, named_by: Sequence[str]) -> pl.DataFrame:
        """The same object for as long as nothing has changed."""
        seen, files = self._seen, self._files()
        of_elements, of_files, described = self._described
        if of_elements is not seen or of_files != files:
            described = self._overlaid(seen.drop(_SINCE), named_by, list(files))
            self._described = seen, files, described
        return described

    def _overlaid(
        self, elements: pl.DataFrame, named_by: Sequence[str], files: list[Path]
    ) -> pl.DataFrame:
        options, self.problem = self._workspace.settings.read, None

        def laid_over(tables: dict[str, pl.DataFrame]) -> tuple[pl.DataFrame, list[str]]:
            return overlaid(elements, named_by, tables, self._aliases, options, Notes())

        try:
            tables = read_tables(files, options, Notes()) if files else {}
            described, unmatched = laid_over(tables)
        except InputError as error:
            self.problem = str(error)
            return laid_over(self._tables)[0]
        if unmatched:
            self.problem = f"{unmatched[0]}: none of its rows names an element of the data."
        self._tables = tables
        return described

    def _files(self) -> dict[Path, int | None]:
        """With the time of their last change."""
        given = self._workspace.settings.elements
        paths = [given] if given else sorted(self._workspace.topology.glob("[!.]*"))
        return {path: path.stat().st_mtime_ns if path.exists() else None for path in paths}
