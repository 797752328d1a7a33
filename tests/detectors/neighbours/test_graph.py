import numpy as np
import polars as pl
import pytest

from kpiwatch.detectors.neighbours.graph import NOBODY, build_graph
from kpiwatch.errors import InputError
from kpiwatch.ingest import read_neighbours
from kpiwatch.settings import Settings


def graph_of(positions, most, signatures=None, listed=None):
    positions = np.array(positions, float)
    signatures = np.zeros((len(positions), 9)) if signatures is None else signatures
    names = pl.Series([f"c{row}" for row in range(len(positions))])
    return build_graph(names, positions, signatures, listed, most)


def haversine(one, other):
    (a, b), (c, d) = np.radians(one), np.radians(other)
    half = np.sin((c - a) / 2) ** 2 + np.cos(a) * np.cos(c) * np.sin((d - b) / 2) ** 2
    return 2 * 6_371 * np.arcsin(np.sqrt(half))


@pytest.mark.parametrize("middle", [(0.5, 20), (78, 15), (-17, 179.9)])
def test_neighbours_are_the_nearest_by_great_circle(middle):
    sites = middle + np.random.default_rng(0).uniform(-0.3, 0.3, (12, 2))
    sites[:, 1] = (sites[:, 1] + 180) % 360 - 180
    positions = np.repeat(sites, np.arange(12) % 9 + 1, axis=0)  # some hold more than `most`
    graph = graph_of(positions, 5)
    for row, own in enumerate(positions):
        distances = np.array([haversine(own, other) for other in positions])
        assert len({row, *graph.neighbours[row]}) == 6
        np.testing.assert_allclose(graph.kilometres[row], np.sort(distances)[1:6], atol=1e-3)
        np.testing.assert_allclose(
            distances[graph.neighbours[row]], graph.kilometres[row], atol=1e-3
        )
    assert graph.notes == ()


def test_swapped_coordinates_are_mended_and_a_distant_island_is_not():
    positions = [(59.9 + n / 100, 10.7) for n in range(6)] + [(10.7, 59.931), (78.2, 15.6)]
    graph = graph_of(positions, 2)
    assert graph.neighbours[6].tolist() == [3, 4]
    assert graph.positions[7].tolist() == [78.2, 15.6]
    assert "swapped for 1 element ('c6')" in graph.notes[0]


def test_without_a_position_similar_elements_stand_in():
    signatures = np.random.default_rng(0).normal(size=(6, 50))
    signatures[4], signatures[5] = 3 * signatures[1] + 7, signatures[2]
    signatures[5, :9] = np.nan
    positions = [(50 + n, 8) for n in range(4)] + [(0, 0), (51, np.nan)]
    graph = graph_of(positions, 9, signatures)
    assert graph.neighbours[4:, 0].tolist() == [1, 2]
    assert graph.neighbours[0].tolist() == [1, 2, 3, NOBODY, NOBODY]
    assert "2 elements ('c4', 'c5')" in graph.notes[0]
    assert "fewer than 9" in graph.notes[1]


def test_a_list_goes_before_distance():
    listed = {"c0": ["c3", "gone", "c0", "c3", "c2", "c1"], "c1": ["c3"]}
    graph = graph_of([(50 + n**2 / 100, 8) for n in range(4)], 2, listed=listed)
    assert graph.neighbours.tolist() == [[3, 2], [3, NOBODY], [1, 0], [2, 1]]
    assert "1 element ('gone') that the data lacks" in graph.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "element,neighbour\n007,B\n007,C\nB,007\n",
        "Neighbour relations\n\nNeighbor Cell;Cell;HO attempts\nB;007;3\n;;\nC;007;9\n007;B;1\n",
        "SOURCE\tTARGET\n007\tB\nB\t007\n007\tC\nC\t\n",
    ],
)
def test_a_neighbour_list_is_read_as_it_was_saved(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert read_neighbours(tmp_path / "list.csv", Settings()) == {"007": ["B", "C"], "B": ["007"]}


def test_a_list_without_its_columns_is_refused(tmp_path):
    (tmp_path / "list.csv").write_text("a,b\nx,y\n")
    with pytest.raises(InputError, match="among 'a', 'b'"):
        read_neighbours(tmp_path / "list.csv", Settings())
