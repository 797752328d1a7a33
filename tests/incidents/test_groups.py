"""Which groups the timeline is kept by."""

import polars as pl
import pytest

from kpiwatch.incidents.priority import Timeline


def elements(count, **distinct):
    """Each named column goes round so many labels; with none, it is empty."""
    columns = {"element": count, **distinct}
    return pl.DataFrame(
        pl.Series(name, [f"{name}{row % n}" if n else None for row in range(count)], pl.String)
        for name, n in columns.items()
    )


@pytest.mark.parametrize(
    ("table", "by", "groups"),
    [
        (elements(6, area=2, site=3), "area", 2),
        (elements(100_000, area=400, site=11_000), "area", 400),
        (elements(1), "element", 1),
        (elements(24, site=8), "element", 24),
        (elements(6, area=1), "element", 6),
        (elements(6, area=0), "element", 6),
        (elements(25, site=24), "site", 24),
        (elements(25, site=25), "network", 1),
        (elements(25, site=0), "network", 1),
        (elements(100_000), "network", 1),
    ],
)
def test_the_groups_are_areas_or_else_whatever_is_few(table, by, groups):
    timeline = Timeline.zero(table, 10)
    assert (timeline.by, timeline.streams.alarms.shape) == (by, (groups, 10))
    labels = table.get_column(by, default=[by] * table.height)
    assert list(timeline.names.gather(timeline.group)) == list(labels)
