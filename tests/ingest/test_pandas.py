"""The shapes that a pandas frame takes in a notebook."""

import pandas as pd
import pytest

from tests.ingest.exports import expected, export, load, values_in

SHAPES = {
    "categorical": lambda frame: frame.astype({"cell": "category", "time": "category"}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "zoned": lambda frame: frame.set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "indexed": lambda frame: frame.set_index(["cell", "time"]),
    "stacked": lambda frame: frame.set_index(["time", "cell"]).stack(),
    "pivoted": lambda frame: frame.pivot(index="time", columns="cell"),
    "with lists": lambda frame: frame.assign(alarms=[["a"]] * len(frame)),
}


@pytest.fixture
def frame():
    return pd.DataFrame(export().to_dict(as_series=False))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_shape_does_not_matter(frame, shape):
    assert values_in(load(SHAPES[shape](frame))) == expected(export())


def test_one_kpi_with_a_column_per_cell(frame):
    dataset = load(frame.pivot(index="time", columns="cell", values="traffic"))
    assert values_in(dataset) == expected(export().select("time", "cell", value="traffic"))


def test_aggregates_get_plain_names(frame):
    dataset = load(frame.groupby(["time", "cell"]).agg({"traffic": ["mean", "max"]}))
    assert [kpi.name for kpi in dataset.kpis] == ["traffic mean", "traffic max"]
