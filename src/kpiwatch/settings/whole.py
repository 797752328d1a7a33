"""All sections together, and the keys that belong to none."""

import re
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import ByteSize, Field, field_validator
lazy import holidays  # slow to import, and most runs name no country

from kpiwatch.settings.detectors import (
    AcceptedBaseline,
    ConceptVaeSettings,
    GraphAttentionSettings,
    NeighboursSettings,
    Preset,
    SeasonalSettings,
    TrainingSettings,
    TwoStageSettings,
)
from kpiwatch.settings.monitor import MonitorSettings
from kpiwatch.settings.reading import KpiSettings, ReadSettings
from kpiwatch.settings.sections import Section

_FLAG = re.compile(r"(?<=[ (])--([a-z-]+)")


class Settings(Section):
    """Everything that can be configured."""

    timezone: str = "UTC"
    country: str | None = None
    elements: Path | None = None
    maintenance: Path | None = None
    detectors: tuple[str, ...] = ()
    preset: Preset = "default"
    false_incidents_per_day: float = Field(default=0.1, gt=0)
    memory: ByteSize | None = None
    cluster: str | None = None
    read: ReadSettings = ReadSettings()
    kpis: dict[str, KpiSettings] = Field(default_factory=dict)
    seasonal: SeasonalSettings = SeasonalSettings()
    graph_attention: GraphAttentionSettings = GraphAttentionSettings()
    neighbours: NeighboursSettings = NeighboursSettings()
    two_stage: TwoStageSettings = TwoStageSettings()
    concept_vae: ConceptVaeSettings = ConceptVaeSettings()
    training: TrainingSettings = TrainingSettings()
    accept: tuple[AcceptedBaseline, ...] = ()
    monitor: MonitorSettings = MonitorSettings()

    @property
    def computes(self) -> bool:
        """Whether arithmetic is to be done on the counters."""
        formulas = (kpi.formula for kpi in self.kpis.values())
        return bool(self.read.kpi_sets or self.read.cumulative or any(formulas))

    def reading(self, **keys: Any) -> Self:
        """With these keys of `[read]` changed."""
        return self.model_copy(update={"read": self.read.model_copy(update=keys)})

    @field_validator("detectors", mode="before")
    @classmethod
    def _one_needs_no_list(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone such as 'Europe/Oslo'") from None
        return name

    @field_validator("memory")
    @classmethod
    def _is_enough_to_start(cls, size: ByteSize | None) -> ByteSize | None:
        if size is not None and size < 10**9:
            raise ValueError(f"that is {size:,} bytes, and the least is '1GB'")
        return size

    @field_validator("country")
    @classmethod
    def _country_has_a_calendar(cls, code: str | None) -> str | None:
        if code is None:
            return None
        if code.upper() not in holidays.list_supported_countries():
            raise ValueError(f"{code!r} is not a country code such as 'NO' or 'US'")
        return code.upper()


_KEY_OF_FLAG = {
    "detector": "detectors",
    **{key: key for key in Settings.model_fields},
    **{key: f"read.{key}" for key in ReadSettings.model_fields},
}


def in_terms_of_config(advice: str) -> str:
    """With the config's keys in place of flags, for where there is no command line."""
    return _FLAG.sub(lambda flag: _KEY_OF_FLAG.get(flag[1].replace("-", "_"), flag[0]), advice)
