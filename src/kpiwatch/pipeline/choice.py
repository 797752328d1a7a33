"""Which detectors the data supports, and why. Each runs only where it has been seen to help."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kpiwatch.detectors import DEFAULT_DETECTOR
from kpiwatch.incidents.symptoms import columns_with, demand_columns
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel import DAY, sample_size
from kpiwatch.panel.statistics import mean, median, ratio
from kpiwatch.pipeline.plan import Plan
from kpiwatch.settings import Role

_LEAST_PLACES, _LEAST_DAYS = 20, 14
_SAMPLED_PAIRS = 64
_MOVE_TOGETHER = 0.2  # the correlation of neighbours' residuals
_STORM_SIGMAS = 1.5  # of the median element. What hits them all says nothing of neighbours
_LEAST_KINDRED = 50  # elements, to learn kinds of them


@dataclass(frozen=True)
class Choice:
    """The first of `detectors` leads. `notes` say why each does or does not run."""

    detectors: tuple[str, ...]
    notes: tuple[str, ...] = ()


def choose_detectors(plan: Plan, has_labels: bool) -> Choice:
    """`plan` is that of `seasonal`. Only its history is looked at."""
    answers = {
        "graph-attention": (False, "is slower and no more accurate"),
        "concept-vae": _is_daily_fleet(plan),
        "neighbours": _moves_together(plan),
        "two-stage": (True, "there are labels") if has_labels else _has_reporters(plan),
    }
    chosen = [name for name, (helps, _) in answers.items() if helps]
    ran = "".join(f"; {name}, as {answers[name][1]}" for name in chosen)
    rest = "; ".join(f"{name} {why}" for name, (helps, why) in answers.items() if not helps)
    notes = (
        f"Ran {DEFAULT_DETECTOR}, which suits any data{ran}.",
        f"Not run, unless --detector names them: {rest}.",
    )
    return Choice((DEFAULT_DETECTOR, *chosen), notes)


def _has_reporters(plan: Plan) -> tuple[bool, str]:
    if columns_with(plan.kpis, Role.REPORTERS) and demand_columns(plan.kpis):
        return True, "counts of reporters can tell lost counters from lost traffic"
    return False, "needs labels or counts of reporters"


def _is_daily_fleet(plan: Plan) -> tuple[bool, str]:
    grid, elements = plan.history_grid, plan.source.elements.height
    if grid.step_seconds < DAY:
        return False, "is for daily data"
    if elements < _LEAST_KINDRED or len(plan.kpis) < 2 or grid.periods < _LEAST_DAYS:
        return False, f"needs {_LEAST_KINDRED} elements, two KPIs and {_LEAST_DAYS} days"
    return True, "daily values are few, and elements of a kind can learn from each other"


def _moves_together(plan: Plan) -> tuple[bool, str]:
    topology, grid = Topology(plan.source.elements), plan.history_grid
    is_lone_unknown = [kpi.role for kpi in plan.kpis] == [Role.UNKNOWN]
    columns = [0] if is_lone_unknown else demand_columns(plan.kpis)
    placed = np.flatnonzero(~np.isnan(topology.points).any(axis=1))
    places, first = np.unique(topology.points[placed], axis=0, return_index=True)
    if len(places) < _LEAST_PLACES:
        return False, f"needs the coordinates of {_LEAST_PLACES} places, not {len(places)}"
    if not columns or grid.step_seconds >= DAY or grid.periods < grid.periods_in(_LEAST_DAYS * DAY):
        return False, f"needs {_LEAST_DAYS} days of traffic or load, in periods under a day"
    pairs = min(_SAMPLED_PAIRS, len(places), sample_size(grid.periods * len(plan.kpis)))
    some = np.linspace(0, len(places) - 1, pairs).astype(np.intp)
    rows = placed[first[KDTree(places).query(places[some], 2)[1].T.ravel()]]
    distinct, position = np.unique(rows, return_inverse=True)
    judged, _ = plan.judge.learn(plan.panel_of(distinct).between(0, plan.learn_until))
    sigmas = mean(judged.sigmas[:, columns].clip(-3, 3), axis=1)
    sigmas[:, np.abs(median(sigmas, axis=0)) > _STORM_SIGMAS] = np.nan
    own, other = sigmas[position].reshape(2, pairs, -1)
    correlation = median(ratio(mean(own * other), np.sqrt(mean(own**2) * mean(other**2))))
    if correlation >= _MOVE_TOGETHER:
        return True, f"nearby elements move together (correlation {correlation:.2f})"
    return False, f"finds that nearby elements hardly move together (correlation {correlation:.2f})"
