"""Tables with times or elements across the columns, turned so that each has a row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from kpiwatch.errors import examples
from kpiwatch.ingest import headings, limits, stamps
from kpiwatch.ingest.counters.choice import role_by_name
from kpiwatch.ingest.descriptions import TOTAL
from kpiwatch.ingest.headings import meaning
from kpiwatch.ingest.numerals import numeric_columns
from kpiwatch.ingest.table import LEAST_TIMES_ACROSS, Batches, Numbers, Table, is_date
from kpiwatch.settings import ReadSettings, Role

_OF_A_ROW = {"time", "start", "end", "hour", "minute", "period", "kpi", "bookkeeping"}
_OF_A_ROW |= {"completeness", "reliability", "suspect"}
_MARK = r"(?:[a-z]?[0-9]{1,4}[a-z]?|[a-z])"  # of a sector or a band: 1, B, L800
_NAMED_AS_ELEMENT = re.compile(
    r"(?i)(?:cell|site|sector|[eg]nb|[eg]?nodeb|bts|lncel|nrcel|小区|基站)[\W_]*"
    rf"(?:[0-9]+[a-z]?|[a-z])(?:[\W_]{_MARK}){{0,3}}"
)
_SITE_AND_SECTOR = re.compile(
    rf"(?i)(?!kpi|metric|counter)([a-z_ -]{{0,30}}[0-9]{{2,}})(?:[a-z]|(?:[-_/ ]{_MARK}){{1,3}})"
)
# Spreadsheets and pandas write an id as they would any number.
_WHOLE = re.compile(r"(\d+)(?:[.,]0+)?")
_GROUPED = re.compile(r"\d{1,3}(?:[,. ']\d{3}){1,2}")
_ID = re.compile(rf"{_WHOLE.pattern}|{_GROUPED.pattern}|\d[.,]\d+[eE]\+\d+")
_LEAST_SITES = 3
_MOSTLY = 0.8
_CELLS_AT_ONCE = 1_000_000  # as each becomes a row
_DATE_OR_COPY = re.compile(r"[\W_]*(?<![A-Za-z0-9])(?:[0-9]{4}[0-9T\W_]*|\([0-9]+\))")
_REPEATED = r" \([0-9]+\)$"  # a second column of one heading, as for the autumn hour


@dataclass(frozen=True)
class _Turn:
    """Each column of `across` has one of the `keys`, and its cells go into `value`."""

    kept: dict[str, str]  # and its new heading
    across: list[str]
    keys: pl.Series
    value: str

    @property
    def rows_at_once(self) -> int:
        return _CELLS_AT_ONCE // len(self.across)

    def rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        values = frame.select(self.across).unpivot(variable_name="\0", value_name="\0value")
        row = pl.int_range(values.height, eager=True)
        height = max(frame.height, 1)
        kept = [frame[old].gather(row % height).alias(new) for old, new in self.kept.items()]
        return pl.DataFrame(
            [*kept, self.keys.gather(row // height), values["\0value"].alias(self.value)]
        )

    def batches(self, given: Batches, numbers: Numbers) -> Iterator[pl.DataFrame]:
        typed = dict.fromkeys(self.across, numbers[self.value]) if self.value in numbers else {}
        for batch in given(typed):
            yield from map(self.rows, batch.iter_slices(self.rows_at_once))


def unpivoted(table: Table, settings: ReadSettings) -> Table:
    """The table itself, unless it is a pivot."""
    times = [name for name in table.sample.columns if is_date(name)]
    if len(times) >= LEAST_TIMES_ACROSS and _are_times(times, settings):
        return _turned(table, times, "time", "times")
    if elements := _elements_across(table, settings):
        what = f"elements, such as {examples(elements)} (--no-elements-across)"
        return _turned(table, elements, "element", what)
    return table


def _times(dated: Sequence[str]) -> pl.Series:
    return pl.Series(dated).str.replace(_REPEATED, "")


def _are_times(dated: Sequence[str], settings: ReadSettings) -> bool:
    """`1.2.10 drop rate` only begins like a date."""
    parsed = stamps.parse(_times(dated), form=settings.time_format)
    return 2 * stamps.is_time(parsed).sum() > len(dated)


def _elements_across(table: Table, settings: ReadSettings) -> list[str]:
    """Unless stated, only where the columns of numbers are named as only cells or sites are."""
    is_stated = settings.elements_across
    if not is_stated and (settings.kpi_columns or settings.kpi_sets or settings.element_from_file):
        return []
    others = [name for name in table.sample.columns if meaning(name) not in _OF_A_ROW]
    others = [name for name in others if not headings.is_blank(name) and not _is_total(name)]
    named = set(others) if is_stated else _named_as_elements(others)
    if is_stated is False or not named:
        return []
    given = (settings.time_column, settings.hour_column, *(settings.ignore_columns or ()))
    spoken_for = {headings.find(name, others) for name in given if name}
    others = [name for name in others if name not in spoken_for]
    numbers = numeric_columns(table.sample.select(others))
    texts = set(others).difference(numbers)
    has_names = any(not is_date(str(table.sample[name].first(ignore_nulls=True))) for name in texts)
    has_kpis = any(meaning(n) or role_by_name(n) is not Role.UNKNOWN for n in set(numbers) - named)
    is_evident = len(named) >= max(2, _MOSTLY * len(numbers)) and not (has_names or has_kpis)
    return numbers if is_stated or is_evident else []


def _named_as_elements(names: Sequence[str]) -> set[str]:
    """`Cell 7`, `26019001`, or `OSL012-A` beside `OSL012-B`. `TS7` and 1, 2, 3 are KPIs."""
    sites = {name: found[1] for name in names if (found := _SITE_AND_SECTOR.fullmatch(name))}
    has_sectors = _LEAST_SITES <= len(set(sites.values())) <= 2 * len(sites) / 3
    ids = [] if "1" in map(_plain_id, names) else filter(_ID.fullmatch, names)
    found_names = [
        *filter(_NAMED_AS_ELEMENT.fullmatch, names),
        *ids,
        *(sites if has_sectors else ()),
    ]
    return {name for name in found_names if role_by_name(name) is Role.UNKNOWN}


def _plain_id(name: str) -> str:
    if _GROUPED.fullmatch(name):
        return re.sub(r"\D", "", name)
    return whole[1] if (whole := _WHOLE.fullmatch(name)) else name


def _is_total(heading: str) -> bool:
    return re.fullmatch(f"(?i){TOTAL}", heading) is not None


def _turned(table: Table, across: list[str], key: str, what: str) -> Table:
    kept = [name for name in table.sample.drop(across).columns if not _is_total(name)]
    keys = _times(across) if key == "time" else pl.Series(map(_plain_id, across))
    is_long = bool(headings.having("kpi", kept))
    is_lone = key == "time" and len(kept) == 1 and not meaning(kept[0])  # its ids are no KPI
    value = "value" if is_long else _kpi_name(table.label)
    *renamed, key, value = headings.distinct([*(["element"] if is_lone else kept), key, value])
    turn = _Turn(dict(zip(kept, renamed, strict=True)), across, keys.alias(key), value)
    note = f"the columns are {what}"
    if not is_long:
        advice = "; to name it, call the file or sheet after it, as in traffic.csv"
        note += f", and the KPI is {value!r}{advice * (value == 'value')}"
    sample = turn.rows(table.sample.head(turn.rows_at_once)).drop_nulls(value)
    return replace(
        table,
        sample=sample.head(limits.SAMPLE_ROWS),
        batches=partial(turn.batches, table.batches),
        shards=lambda: [partial(turn.batches, shard) for shard in table.shards()],
        pivot=note,
    )


def _kpi_name(label: str) -> str:
    """`traffic_2024-01` and `traffic_2024-02` hold one KPI, as do `january` and `february`."""
    name = _DATE_OR_COPY.sub(" ", label).strip(" _-")
    return "value" if role_by_name(name) is Role.UNKNOWN else name
