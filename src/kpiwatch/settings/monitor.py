"""The live monitor, and the servers that it talks to."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AnyHttpUrl, Field, SecretStr, field_validator

from kpiwatch.settings.sections import Section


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
    labels: dict[Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")], str] = Field(
        default_factory=dict
    )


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
