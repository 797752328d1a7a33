"""How the input is read, and how KPIs are made of it."""

from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from kpiwatch.settings.sections import Section
from kpiwatch.settings.vocabulary import Direction, Role, RollUp

KpiSet = Literal["3gpp-lte", "3gpp-5g", "huawei-lte", "huawei-5g", "ericsson-lte", "ericsson-5g"]


class ReadSettings(Section):
    """Overrides for what the reader would otherwise work out."""

    time_column: str | None = Field(default=None, description="The column with the date or time.")
    hour_column: str | None = Field(
        default=None,
        description="The column with the time of day, where it is apart from the date.",
    )
    time_format: str | None = Field(
        default=None,
        description="How times are written, as a strftime pattern such as '%y%m%d-%H%M'.",
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        default=None, description="How to read a date such as 01/02/2024."
    )
    time_marks: Literal["start", "end"] | None = Field(
        default=None, description="Whether a row's time is the start or the end of its period."
    )
    data_timezone: str | None = Field(
        default=None,
        description="The zone in which the export's times are written, if not --timezone.",
    )
    period: str | None = Field(default=None, description="The length of a period: 15min, 1h, 1d.")
    resample: str | None = Field(
        default=None, description="Roll the data up to longer periods, such as 1h or 1d."
    )
    roll_up_to: str | None = Field(
        default=None, description="Roll the elements up to their sector, site, area or network."
    )
    keep_from: str | None = Field(default=None, description="Leave out the rows before this time.")
    keep_until: str | None = Field(
        default=None, description="Leave out the rows from this time on."
    )
    element_columns: tuple[str, ...] | None = Field(
        default=None, description="The columns that together name an element."
    )
    element_from_file: bool | None = Field(
        default=None, description="Name each element after its file, or its sheet in a workbook."
    )
    elements_across: bool | None = Field(
        default=None, description="Each column of numbers is an element, as in a pivot table."
    )
    site_column: str | None = Field(default=None, description="The column with the element's site.")
    sector_column: str | None = Field(
        default=None, description="The column with the element's sector."
    )
    area_column: str | None = Field(default=None, description="The column with the element's area.")
    band_column: str | None = Field(default=None, description="The column with the element's band.")
    latitude_column: str | None = Field(default=None, description="The column with the latitude.")
    longitude_column: str | None = Field(default=None, description="The column with the longitude.")
    azimuth_column: str | None = Field(default=None, description="The column with the azimuth.")
    aliases: Path | None = Field(
        default=None, description="A table of renamed elements, with the columns old and new."
    )
    object_class: tuple[str, ...] | None = Field(
        default=None, description="Read the managed objects of this class. Default: the cells."
    )
    suspect_column: str | None = Field(
        default=None, description="A column that is true, yes or 1 in rows that cannot be trusted."
    )
    kpi_columns: tuple[str, ...] | None = Field(
        default=None, description="Read only these KPIs or counters. * stands for any text."
    )
    kpi_sets: tuple[KpiSet, ...] | None = Field(
        default=None, description="Compute these ready-made KPIs in place of the counters."
    )
    cumulative: tuple[str, ...] | None = Field(
        default=None, description="The counters that only grow, of which the rise counts; or none."
    )
    ignore_columns: tuple[str, ...] | None = Field(
        default=None, description="Columns, or KPIs of a long table, to leave out."
    )
    kpi_name_column: str | None = Field(
        default=None, description="In a long table, the column with the KPI's name."
    )
    value_column: str | None = Field(
        default=None, description="In a long table, the column with the KPI's value."
    )
    duplicates: Literal["last", "mean", "sum", "separate"] | None = Field(
        default=None,
        description="What to do with several rows for one element and period: keep the last, "
        "take their mean or sum, or number them as separate elements.",
    )
    separator: str | None = Field(
        default=None, description="The character between fields, or 'tab'."
    )
    decimal: Literal["point", "comma"] | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(
        default=None,
        description="The encoding of text files that are not Unicode: cp1252, gbk.",
    )

    @field_validator("keep_from", "keep_until", mode="before")
    @classmethod
    def _as_typed(cls, moment: object) -> object:
        """TOML and Python have times of their own."""
        return moment.isoformat() if isinstance(moment, date) else moment


class KpiSettings(Section):
    """One KPI's formula, and overrides for what is guessed from its name and values."""

    formula: str | None = Field(default=None, max_length=100_000)
    role: Role | None = None
    bad_direction: Direction | None = None
    denominator: str | None = None
    full_scale: float | None = Field(default=None, gt=0)
    target: float | None = None
    roll_up: RollUp | None = None


class Derivation(Section):
    """How KPIs were made of the input: some keys of `[read]`, and the KPIs that have formulas."""

    object_class: tuple[str, ...] | None = None
    kpi_sets: tuple[KpiSet, ...] | None = None
    kpi_columns: tuple[str, ...] | None = None
    cumulative: tuple[str, ...] | None = None
    roll_up_to: str | None = None
    kpis: dict[str, KpiSettings] = Field(default_factory=dict)
