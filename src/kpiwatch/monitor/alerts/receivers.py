"""The two ways of saying that an alert was raised, has become graver, or is over."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel

from kpiwatch.incidents.records import Kind, Severity
from kpiwatch.monitor.endpoints import Remote
from kpiwatch.settings import MonitorSettings, ReceiverSettings

_LIFETIME_SECONDS = 1_800  # without being sent again, which a restart must not outlast
_MOST_NAMED = 50
_ALERTS_AT_ONCE = 200
_X733 = {
    Kind.OUTAGE: ("equipmentAlarm", "underlyingResourceUnavailable"),
    Kind.DEGRADATION: ("qualityOfServiceAlarm", "performanceDegraded"),
    Kind.SILENT: ("communicationsAlarm", "communicationsSubsystemFailure"),
    Kind.COLLECTION: ("processingErrorAlarm", "corruptData"),
    Kind.SHIFT: ("qualityOfServiceAlarm", "thresholdCrossed"),
    Kind.DEMAND: ("qualityOfServiceAlarm", "thresholdCrossed"),
}


class Notice(BaseModel):
    """One message. `replaces` has the labels under which the same incident has been firing."""

    event: Literal["raised", "changed", "cleared"]
    severity: Severity
    labels: dict[str, str]
    replaces: list[dict[str, str]] = []
    incident: dict[str, Any]  # as the API gives it, with its lists cut short
    url: str
    time: datetime


def in_brief(incident: dict[str, Any]) -> dict[str, Any]:
    lists = {name: incident[name][:_MOST_NAMED] for name in ("elements", "kpis", "evidence")}
    return incident | lists | {"element_count": len(incident["elements"]), "context": None}


class Receiver:
    kind = "webhook"
    repeats = False  # whether it keeps notifying for as long as an alert fires

    def __init__(self, chosen: ReceiverSettings) -> None:
        self.chosen, self.remote = chosen, Remote(chosen)
        digest = hashlib.sha256(chosen.url.get_secret_value().encode()).hexdigest()[:8]
        self.name = f"{self.kind}-{digest}"

    def wants(self, severity: str | None) -> bool:
        gravest_first, least = list(Severity), Severity(self.chosen.least_severity)
        return severity in gravest_first[: gravest_first.index(least) + 1]

    def send(self, notice: Notice, key: str, now: int) -> None:
        incident, (event_type, cause) = notice.incident, _X733[notice.incident["kind"]]
        alarm = {
            "notificationIdentifier": key,
            "notificationType": notice.event,
            "alarmId": incident["id"],
            "eventTime": notice.time.isoformat(),
            "eventType": event_type,
            "managedObjectInstance": incident["scope"],
            "probableCause": cause,
            "specificProblems": incident["kpis"],
            "perceivedSeverity": "cleared" if notice.event == "cleared" else notice.severity,
            "correlatedNotifications": [incident["merged_into"]] * bool(incident["merged_into"]),
            "monitoredAttributes": incident["evidence"],
            "additionalText": incident["summary"],
            "additionalInformation": {
                "url": notice.url,
                "labels": notice.labels,
                "incident": incident,
            },
        }
        self.remote.post(json=alarm, headers={"Idempotency-Key": key})


class Alertmanager(Receiver):
    """Labels are an alert's identity there, so a new severity ends the old alert."""

    kind, repeats = "alertmanager", True

    def send(self, notice: Notice, key: str, now: int) -> None:
        alerts = [self._alert(notice, labels, now, False) for labels in notice.replaces]
        self._post([*alerts, self._alert(notice, notice.labels, now, notice.event != "cleared")])

    def keep_firing(self, notices: Sequence[Notice], now: int) -> None:
        for first in range(0, len(notices), _ALERTS_AT_ONCE):
            some = notices[first : first + _ALERTS_AT_ONCE]
            self._post([self._alert(each, each.labels, now, True) for each in some])

    def _post(self, alerts: list[dict[str, Any]]) -> None:
        self.remote.post("/api/v2/alerts", json=alerts)

    @staticmethod
    def _alert(notice: Notice, labels: dict[str, str], now: int, fires: bool) -> dict[str, Any]:
        """Its end goes by the wall clock, and it must not start after that."""
        incident, end = notice.incident, now + _LIFETIME_SECONDS if fires else now - 1
        start = min(datetime.fromisoformat(incident["start"]).timestamp(), now - 2)
        annotations = {name: incident[name] for name in ("summary", "scope", "kind")}
        annotations |= {name: ", ".join(incident[name]) for name in ("elements", "kpis")}
        annotations["service_hours"] = f"{incident['impact']['service_hours'] or 0:.3g}"
        return {
            "labels": labels,
            "annotations": annotations,
            "startsAt": datetime.fromtimestamp(start, UTC).isoformat(),
            "endsAt": datetime.fromtimestamp(end, UTC).isoformat(),
            "generatorURL": notice.url,
        }


def receivers_of(chosen: MonitorSettings) -> list[Receiver]:
    each = (*map(Alertmanager, chosen.alertmanager), *map(Receiver, chosen.webhook))
    return list({receiver.name: receiver for receiver in each}.values())
