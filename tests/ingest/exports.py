"""A small, clean export that the tests save in many ways, and the slow, obvious way to read it."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest import read
from kpiwatch.panel import Status
from kpiwatch.settings import ReadSettings, load_settings

START = datetime(2024, 2, 1)
CELLS = ("0011", "0012", "11")
KPIS = ("traffic", "success_rate")


def export(periods=48, step=timedelta(hours=1), cells=CELLS, start=START, seed=0):
    random = np.random.default_rng(seed)
    rows = [
        (
            start + period * step,
            cell,
            float(random.integers(1000, 90000)),
            random.integers(9500, 9999) / 100,
        )
        for period in range(periods)
        for cell in cells
    ]
    return pl.DataFrame(rows, ["time", "cell", *KPIS], orient="row")


def csv_text(frame, **options):
    return frame.write_csv(**{"datetime_format": "%Y-%m-%d %H:%M:%S"} | options)


def save(path, content):
    text = csv_text(content) if isinstance(content, pl.DataFrame) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def load(data, **options):
    reading = {key: options.pop(key) for key in list(options) if key in ReadSettings.model_fields}
    return read(data, load_settings(read=reading, **options))


def refusal(data, **options):
    with pytest.raises(InputError) as caught:
        load(data, **options)
    return str(caught.value)


def notes(dataset):
    return "\n".join(dataset.account.notes)


def whole(dataset):
    return dataset.take(np.arange(dataset.elements.height))


def values_in(dataset):
    """Every value in the panel, by time, element and KPI."""
    panel = whole(dataset)
    names, edges = panel.element_names, panel.grid.edges
    return {
        (int(edges[period]), names[element], panel.kpis[kpi].name): panel.values[
            element, period, kpi
        ]
        for element, period, kpi in np.argwhere(~np.isnan(panel.values))
    }


def expected(frame):
    """The same from a frame with `time`, `cell` and KPIs; a later row replaces an earlier one."""
    values = {}
    for row in frame.iter_rows(named=True):
        time, cell = row.pop("time"), row.pop("cell")
        seconds = int((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp())
        for kpi, value in row.items():
            if value is not None and np.isfinite(value):
                values[seconds, cell, kpi] = np.float32(value)
    return values


def suspects_in(dataset):
    panel = whole(dataset)
    rows = np.argwhere(panel.status == Status.SUSPECT)
    return {(int(panel.grid.edges[time]), panel.element_names[element]) for element, time in rows}


def series(dataset, kpi, element=0):
    """None where there is no value."""
    values = whole(dataset).values[element, :, [each.name for each in dataset.kpis].index(kpi)]
    return [None if np.isnan(value) else value for value in values.tolist()]
