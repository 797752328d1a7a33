"""Every setting, in one model behind the TOML file, the flags and the Python functions."""

import tomllib
from collections.abc import Collection, Mapping
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AnyHttpUrl,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)

from kpiwatch.errors import InputError


class Role(StrEnum):
    """What a KPI measures, which decides how it is judged."""

    TRAFFIC = "traffic"  # what the element carried: bytes, erlangs, calls
    LOAD = "load"  # what was asked of it: users, attempts, resources in use
    SUCCESS_RATIO = "success_ratio"
    SUCCESS_COUNT = "success_count"  # judged as a share of its denominator
    FAILURE_RATIO = "failure_ratio"
    FAILURE_COUNT = "failure_count"
    AVAILABILITY = "availability"
    THROUGHPUT = "throughput"
    RADIO_QUALITY = "radio_quality"
    REPORTERS = "reporters"  # how many elements or APNs a sum is of; never judged itself
    UNKNOWN = "unknown"


class Direction(StrEnum):
    """The way in which a KPI moves when things go wrong."""

    LOW = "low"
    HIGH = "high"
    BOTH = "both"


class Verdict(StrEnum):
    """What a period turned out to be."""

    NORMAL = "normal"
    ARTEFACT = "artefact"  # the measurement failed, and not the service
    FAILURE = "failure"


class Strict(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Section(Strict):
    """Its validator is built on first use, which `kpiwatch --help` does not wait for."""

    model_config = ConfigDict(defer_build=True)

    def over(self, fallback: Mapping[str, Any]) -> Self:
        """What was set here, and the fallback's values for what was not."""
        return type(self)(**{**fallback, **self.model_dump(exclude_unset=True)})

    def revised(self, stated: Self, changeable: Collection[str]) -> Self:
        """A saved model's settings, with those stated anew that can still take effect."""
        given = {name: getattr(stated, name) for name in stated.model_fields_set}
        for name in sorted(given.keys() - changeable):
            if given[name] != getattr(self, name):
                cause = f"has {name} = {getattr(self, name)!r}, and {given[name]!r} is asked for"
                raise InputError("--model", cause, "Leave out the setting or preset, or fit anew")
        return self.model_copy(update=given)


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
    keep_from: str | datetime | date | None = Field(
        default=None, description="Leave out the rows before this time."
    )
    keep_until: str | datetime | date | None = Field(
        default=None, description="Leave out the rows from this time on."
    )
    element_columns: tuple[str, ...] | None = Field(
        default=None, description="The columns that together name an element."
    )
    element_from_file: bool | None = Field(
        default=None, description="Name each element after its file, or its sheet in a workbook."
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


RollUp = Literal["sum", "mean", "max", "min"]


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
    kpis: dict[str, KpiSettings] = {}


class SeasonalSettings(Section):
    """The `seasonal` detector."""

    level_half_life_days: float = Field(default=2.0, gt=0)


class TrainingSettings(Section):
    """How neural networks are trained."""

    steps: int | None = Field(
        default=None, ge=1, le=100_000_000, description="The budget, in batches."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The same seed, the same network.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where networks run. A GPU is used if there is one."
    )
    precision: Literal["auto", "float32", "mixed"] = Field(
        default="auto", description="Mixed is used where the hardware gains from it."
    )
    checkpoints: Path | None = Field(
        default=None, description="A folder in which training is saved, and from which it resumes."
    )


class GraphAttentionSettings(Section):
    """The `graph-attention` detector. What is left out comes from the preset, or from the data."""

    window: int = Field(default=24, ge=1, le=2_048)
    horizon: int = Field(default=1, ge=1, le=2_048)
    kernel: int = Field(default=4, ge=1, le=64)
    gru_width: int = Field(default=64, ge=1, le=2_048)
    forecast_layers: int = Field(default=1, ge=0, le=8)
    forecast_width: int = Field(default=64, ge=1, le=2_048)
    reconstruction_layers: int = Field(default=1, ge=1, le=8)
    reconstruction_width: int = Field(default=64, ge=1, le=2_048)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    attention: Literal["gat", "gatv2"] = "gatv2"
    head: Literal["ae", "vae"] = "ae"
    context: Literal["both", "none", "block1", "block2", "static", "dynamic"] = "both"
    skip_connections: bool = True

    scaling: Literal["seasonal", "min-max"] = "seasonal"
    most_missing: float = Field(default=0.9, ge=0, le=1)
    validation_share: float = Field(default=0.2, gt=0, lt=1)
    stride: int = Field(default=1, ge=1, le=1_000_000)
    batch: int = Field(default=64, ge=1, le=4_096)
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    patience: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0, le=1)
    reconstruction_weight: float = Field(default=1.0, ge=0)
    kl_weight: float = Field(default=1.0, ge=0)

    threshold: Literal["calibrated", "exponential", "gamma", "peaks"] = "calibrated"
    quantile: float = Field(default=0.999, ge=0.9, lt=1)


class NeighboursSettings(Section):
    """The `neighbours` detector. What is left out comes from the preset, or from the data."""

    kpis: tuple[str, ...] = ()
    file: Path | None = None
    count: int = Field(default=32, ge=1, le=1_000)
    context: int = Field(default=168, ge=2, le=10_080)
    horizon: int = Field(default=24, ge=1, le=1_440)
    stride: int = Field(default=12, ge=1, le=1_440)
    scaling: Literal["seasonal", "log"] = "seasonal"

    scaler_width: int = Field(default=16, ge=1, le=1_024)
    embedding_width: int = Field(default=16, ge=1, le=1_024)
    embedding: int = Field(default=6, ge=1, le=64)
    auto_scaler: bool = True
    readout: Literal["linear", "network"] = "linear"
    self_calibrating: bool = True

    batch: int = Field(default=256, ge=1, le=4_096)
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
    training_days: float | None = Field(default=None, gt=0)
    validation_share: float = Field(default=0.1, gt=0, lt=0.5)
    test_share: float = Field(default=0.0, ge=0, lt=0.5)

    least_entropy: float = Field(default=0.7, ge=0)
    error_percentile: int = Field(default=90, ge=1, le=100)
    most_error: float | None = Field(default=None, gt=0)
    merge: Literal["mean", "worst"] = "mean"
    threshold: float | None = Field(default=None, gt=0)

    @property
    def window(self) -> int:
        return self.context + self.horizon


class TwoStageSettings(Section):
    """The `two-stage` detector. What is left out comes from the preset."""

    kpis: tuple[str, ...] = Field(default=(), max_length=200)
    region: str | None = None
    encoding: Literal["one-hot", "trigonometric", "spline", "rbf"] = "rbf"
    bases: int | None = Field(default=None, ge=2, le=288)
    self_calibrating: bool = True

    baseline: Literal["linear", "neural"] = "linear"
    classifier: Literal["linear", "neural"] = "linear"
    hidden: int = Field(default=16, ge=1, le=256)
    baseline_rate: float = Field(default=0.01, gt=0, le=0.03)
    classifier_rate: float = Field(default=0.02, ge=0, le=1)
    neural_rate: float = Field(default=3e-4, gt=0, le=0.1)
    failure_cost: float = Field(default=1.5, gt=0, le=1_000)

    warm_up_days: float = Field(default=7, gt=0, le=366)
    label_delay_days: float = Field(default=0, ge=0, le=366)
    normal_after_days: float = Field(default=2, gt=0)
    horizon_days: float = Field(default=14, gt=0, le=92)


class ConceptVaeSettings(Section):
    """The `concept-vae` detector. What is left out comes from the preset, or from the data."""

    concepts: int = Field(default=500, ge=1, le=2_000)
    prior: Literal["concepts", "standard"] = "concepts"
    scaling: Literal["seasonal", "min-max"] = "seasonal"
    window: int = Field(default=100, ge=2, le=1_000)
    width: int = Field(default=32, ge=2, le=512, multiple_of=2)
    free_dimensions: int = Field(default=25, ge=1, le=256)

    reconstruction_weight: float = Field(default=1.0, gt=0, le=1_000)
    batch: int = Field(default=64, ge=1, le=4_096)
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
    validation_share: float = Field(default=0.1, gt=0, lt=1)

    samples: int = Field(default=10, ge=1, le=100)
    z_limit: float | None = Field(default=None, gt=0)
    quantile: float | None = Field(default=None, ge=0.9, lt=1)


Preset = Literal[
    "default",
    "paper",
    "paper-ran",
    "paper-epc",
    "paper-telco",
    "c-mtad-gat",
    "mtad-gat",
    "beta-mtad-gat",
    "c-anemon",
    "paper-neural",
    "plain-vae",
]


class AcceptedBaseline(Section):
    """An operator's word that an element's level from `since` on is the new normal."""

    since: datetime | date
    element: str | None = None
    kpis: tuple[str, ...] = ()


class Endpoint(Section):
    """Another server. Its URL may hold a key, and so is as secret as its token."""

    url: SecretStr
    token: SecretStr | None = None

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        try:
            AnyHttpUrl(url.get_secret_value())
        except ValueError:
            raise ValueError("it is not a URL such as 'http://localhost:9093'") from None
        return url


class PrometheusSettings(Endpoint):
    """`queries` gives each KPI's PromQL, in which `$period` stands for the period."""

    queries: dict[str, str] = Field(min_length=1)
    element_labels: tuple[str, ...] = Field(default=("instance",), min_length=1)
    period_minutes: Literal[1, 2, 3, 5, 10, 15, 20, 30, 60] = 5
    backfill_days: float = Field(default=15, ge=0, le=400)


class ReceiverSettings(Endpoint):
    """`labels` go with every alert."""

    least_severity: Literal["critical", "major", "minor", "warning"] = "minor"
    labels: dict[Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")], str] = {}


class MonitorSettings(Section):
    """The live monitor. Days are the data's; seconds, minutes and hours are the wall clock's."""

    host: str = "127.0.0.1"
    port: int = Field(default=8737, ge=0, le=65_535)
    token: SecretStr | None = Field(default=None, min_length=16)
    public_url: str | None = None
    database: SecretStr | None = None
    model: Path | None = None

    settle_seconds: float = Field(default=1, ge=0)
    grace_minutes: float = Field(default=5, ge=0)
    feed_timeout_minutes: float | None = Field(default=None, gt=0)
    rescore_days: float = Field(default=3, ge=1, le=14)
    retrain_days: float = Field(default=7, ge=0)
    history_days: float = Field(default=42, ge=7)
    keep_series_days: float = Field(default=120, gt=0)
    keep_incidents_days: float | None = Field(default=None, ge=60)

    page_within_hours: float = Field(default=24, gt=0)
    clear_after_periods: int = Field(default=2, ge=1, le=1_000)
    prometheus: tuple[PrometheusSettings, ...] = ()
    alertmanager: tuple[ReceiverSettings, ...] = ()
    webhook: tuple[ReceiverSettings, ...] = ()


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
    kpis: dict[str, KpiSettings] = {}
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

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone such as 'Europe/Oslo'") from None
        return name

    @field_validator("memory")
    @classmethod
    def _is_enough_to_start(cls, size: ByteSize | None) -> ByteSize | None:
        if size is not None and size < 10**9:
            raise ValueError("the least is '1GB', and a bare number is of bytes")
        return size

    @field_validator("country")
    @classmethod
    def _country_has_a_calendar(cls, code: str | None) -> str | None:
        if code is None:
            return None
        import holidays  # slow to import, and most runs name no country

        if code.upper() not in holidays.list_supported_countries():
            raise ValueError(f"{code!r} is not a country code such as 'NO' or 'US'")
        return code.upper()


def load_settings(config: str | Path | None = None, **overrides: Any) -> Settings:
    """Read the TOML file, if any, and lay over it the overrides that are not None.

    A dictionary overrides single keys of its table: `read={"time_column": "DT"}`.
    """
    values = _read_toml(Path(config)) if config else {}
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(values.get(key, {}), dict):
            given = {name: item for name, item in value.items() if item is not None}
            values[key] = values.get(key, {}) | given
        elif value is not None:
            values[key] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            problem = "there is no such setting"
        raise InputError(
            config or "options", f"{key}: {problem}", "Correct it; see docs/settings.md"
        ) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(path, f"cannot be read ({error})", "Give a TOML file in UTF-8") from None
    keys = {"training": "checkpoints", "neighbours": "file", "read": "aliases", "monitor": "model"}
    nested = ((values.get(table), key) for table, key in keys.items())
    for table, key in ((values, "elements"), (values, "maintenance"), *nested):
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = path.parent / table[key]
    return values
