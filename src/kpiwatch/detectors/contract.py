"""What every detector is given, and what it must answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.panel import Kpi, Panel, PanelSource, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Rows
from kpiwatch.progress import Progress, no_progress


@dataclass(frozen=True)
class Needs:
    """The shape of the data that a detector judges."""

    level: Literal["element", "region"] = "element"
    step_seconds: int | None = None  # None: whatever the data has
    neighbours: int = 0  # how many other elements it must see to judge one
    history_seconds: int = 0
    history_periods: int = 0  # of each series, to judge it at all
    skips_off_periods: bool = True  # they come marked as suspect, so that it does not learn them
    decides: bool = False  # it gives `Decisions`, and learns from labels

    @property
    def knows_demand(self) -> bool:
        """Whether it has allowed for users who moved, so that nothing is excused twice."""
        return self.neighbours > 0 or self.decides

    def least_periods(self, grid: TimeGrid) -> int:
        return max(self.history_periods, grid.periods_in(self.history_seconds))


@dataclass(frozen=True)
class Decisions:
    """A classifier's word on some KPIs, [element, kpi, time]. Incidents follow it."""

    columns: list[int]
    verdict: NDArray[np.uint8]  # one of `directives.CODES`, or 0 where there is none
    log_odds: Floats  # of a failure, where there is a verdict


@dataclass(frozen=True)
class Attribution:
    """How far each KPI is off for the element's kind. The first three are [element, kpi, time]."""

    z_scores: Floats
    dimensions: Floats  # the latent dimension that stands for the KPI
    log_probability: Floats
    concept: Indices  # [element], as is the next
    members: Floats
    centroid: Floats  # [element, kpi]
    bounds: Floats  # [low or high, kpi]


@dataclass(frozen=True)
class Evidence:
    """What a detector expected, and how far off the data is. Arrays are [element, kpi, time].

    `residual` is in the detector's own sigmas and positive where the value is above `expected`.
    It is NaN where there is no value, or too little history to judge by. `value_at` is its
    inverse: given residuals, it gives the values that would have had them.

    `priority` is the method's own decision, where it is set to make one: 0 for no alarm, and
    otherwise a level from 1 to 5. Without it, alarms come from the calibrated residuals.

    `by_own_past` is a second expectation, where the first goes by other elements.
    """

    expected: Floats
    residual: Floats
    value_at: Callable[[Floats], Floats]
    priority: NDArray[np.uint8] | None = None
    by_own_past: Floats | None = None
    decisions: Decisions | None = None
    attribution: Attribution | None = None

    @property
    def usual(self) -> Floats:
        """What was to be expected, had nothing happened anywhere."""
        return self.expected if self.by_own_past is None else self.by_own_past


@dataclass(frozen=True)
class Fit[Model: Rows, State: Rows]:
    """A model, its state at the end of the history, and held-out evidence on that history.

    The evidence is no closer to the history than it will be to later data, so it serves both to
    calibrate the model and to look back over the history.
    """

    model: Model
    state: State
    evidence: Evidence


class Detector[Model: Rows, State: Rows](Protocol):
    """Both methods are pure, and judge suspect rows without learning from them.

    Models and states have one row per element, in the order of the panel's elements, and are
    saved and loaded as `Rows`. `score` takes a panel with the KPIs that `fit` saw.
    """

    @property
    def needs(self) -> Needs: ...

    @property
    def model_type(self) -> type[Model]: ...

    @property
    def state_type(self) -> type[State]: ...

    def fit(self, history: Panel, directives: Directives = NO_DIRECTIVES) -> Fit[Model, State]:
        """Learn what is normal."""

    def score(
        self, model: Model, state: State, chunk: Panel, directives: Directives = NO_DIRECTIVES
    ) -> tuple[Evidence, State]:
        """Judge the periods that follow `state`, each from earlier data only."""


@runtime_checkable
class Selective(Protocol):
    def choose_kpis(self, sample: Panel) -> list[Kpi]:
        """It is given only these. The sample is a block of the data."""


@runtime_checkable
class Attributing(Protocol):
    """Its evidence has an `Attribution`."""

    def cloud(self) -> Floats:
        """Some periods of the fleet, as [point, value or dimension, kpi]."""


@dataclass(frozen=True)
class Shared:
    """What is learned once for a whole fleet, as it is saved. `description` is plain JSON."""

    description: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Search:
    """Settings of one section that may be tuned, with their lowest, usual and highest values.

    `loss` trains with some of them changed, and gives the validation loss. It needs no labels.
    """

    section: str
    ranges: Mapping[str, tuple[float, float, float]]
    loss: Callable[[Mapping[str, float], Progress], float]


@runtime_checkable
class Trainable(Protocol):
    """A detector with a shared model. It fits and scores only `using` one.

    It can then fit elements that took no part in the training.
    """

    def train(
        self,
        history: PanelSource,
        directives: Directives = NO_DIRECTIVES,
        progress: Progress = no_progress,
        only: Sequence[str] = (),
    ) -> Shared:
        """If it is using a model already, this fine-tunes it: for all elements, or `only` these."""

    def search(self, history: PanelSource, directives: Directives, progress: Progress) -> Search:
        """What the user has set is not searched."""

    def using(self, shared: Shared, to_fine_tune: bool = False) -> Detector[Any, Any]:
        """The same detector with this model. It refuses settings that could not take effect."""

    def notes(self) -> tuple[str, ...]:
        """What users should know of the model in use."""
