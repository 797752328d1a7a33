"""What a run learns from and what it judges, and how one block of elements goes through it."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from kpiwatch.detectors import Shared
from kpiwatch.incidents.collection import CollectionFault
from kpiwatch.incidents.habits import HabitState
from kpiwatch.incidents.weighing import Momentum
from kpiwatch.panel import Kpi, Panel, PanelSource, TimeGrid, block_size
from kpiwatch.panel.arrays import Floats, Indices, Rows
from kpiwatch.panel.statistics import has_values
from kpiwatch.pipeline.judge import Judge, Judgement, Knowledge
from kpiwatch.pipeline.model import Model
from kpiwatch.pipeline.regions import Regions
from kpiwatch.resources import map_blocks, resources
from kpiwatch.settings import Role, Settings

BAND_SIGMAS = 3.0
_SMALL_FLEET = 300  # elements, most of which the charts are likely to show
_FEW_ELEMENTS = 50  # which are not worth sharing among threads
_KEPT_BYTES, _KEPT_BYTES_OF_A_NETWORK = 50, 120  # of an outcome, for each point


@dataclass(frozen=True)
class Outcome:
    """One block after its run. `history` is None where a saved model took the place of it."""

    panel: Panel
    history: Judgement | None
    judged: Judgement
    known: Knowledge
    spans: Sequence[Judgement]  # all that was judged on the way, in order
    saved_state: Rows | None = None  # from which that began

    def curves(self) -> Floats:
        """The expected values and their band over the whole panel: [3, element, kpi, time]."""
        parts, past = [], self.history if self.history is not self.judged else None
        for judged in filter(None, (past, self.judged)):
            reach = np.broadcast_to(BAND_SIGMAS * judged.sigma[..., None], judged.sigmas.shape)
            band = [judged.evidence.value_at(sign * reach) for sign in (-1, 1)]
            curves = np.stack([judged.evidence.expected, *band])
            parts.append(np.where(judged.presence.asleep[:, None], np.nan, curves))
        curves = np.concatenate(parts, axis=-1)
        skipped = self.panel.grid.periods - curves.shape[-1]
        return np.pad(curves, [(0, 0)] * 3 + [(skipped, 0)], constant_values=np.nan)


# Called from several threads, and anew in a replay.
type Witness = Callable[[Indices, Outcome], None]
type Look[Seen] = Callable[[Outcome, list[tuple[int, int]]], list[Seen]]


@dataclass(frozen=True, eq=False)
class Plan:
    """Periods before `learn_until` are learned from, and those from `judge_from` on are judged.

    Looking back, these two spans are the same. With a saved model, nothing is learned but the
    elements that it lacks, and those only if it has a `shared` part, which serves any element.
    """

    source: PanelSource
    settings: Settings
    detector: str
    judge: Judge
    kpis: tuple[Kpi, ...]
    windows: pl.DataFrame
    learn_until: int = 0
    judge_from: int = 0
    has_since: bool = False
    model: Model | None = None
    keeps_model: bool = False
    new_units: tuple[CollectionFault, ...] = ()
    shared: Shared | None = None
    fine_tunes_only: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    is_optional: bool = False  # nobody asked for its detector, so the run can do without
    choice: tuple[str, ...] = ()  # why the run has the detectors that it has
    _outcomes: dict[bytes, Outcome] = field(default_factory=dict, init=False)

    @property
    def data(self) -> PanelSource:
        """As it was read, before any summing."""
        return self.source.source if isinstance(self.source, Regions) else self.source

    @property
    def history_grid(self) -> TimeGrid:
        return self.source.grid.between(0, self.learn_until)

    @property
    def grid(self) -> TimeGrid:
        """The judged periods."""
        return self.source.grid.between(
            self.judge_from, self.learn_until if self.looks_back else self.source.grid.periods
        )

    @property
    def judged_periods(self) -> slice:
        return slice(self.judge_from, self.judge_from + self.grid.periods)

    @property
    def looks_back(self) -> bool:
        return self.judge_from < self.learn_until

    @property
    def least_history(self) -> int:
        return self.judge.detector.needs.least_periods(self.source.grid)

    @property
    def takes_newcomers(self) -> bool:
        """They are learned from what precedes the judged periods, or else by looking back."""
        history = self.judge_from if self.has_since else self.source.grid.periods
        return self.shared is not None and history >= self.least_history

    @property
    def keeps_outcomes(self) -> bool:
        """If they fit, and judging again would be slow or would repeat most of the run."""
        elements = self.source.elements.height
        points = elements * self.source.grid.periods * len(self.kpis)
        size = points * (_KEPT_BYTES_OF_A_NETWORK if self.shared else _KEPT_BYTES)
        pays = self.shared is not None or (elements <= _SMALL_FLEET and not self.keeps_model)
        return pays and size <= resources().fleet_bytes // 4

    def block_rows(self, blocks: Iterable[Indices] | None = None) -> list[Indices]:
        """The source's blocks, or these, cut so that each can be given to `run`."""
        blocks = list(self.source.block_rows() if blocks is None else blocks)
        if self.model is not None:
            known = self.source.elements["element"].is_in(self.model.elements).to_numpy()
            kinds = [known, ~known] if self.takes_newcomers else [known]
            blocks = [rows[kind[rows]] for rows in blocks for kind in kinds]
        return [rows for rows in blocks if len(rows)]

    def panel_of(self, rows: Indices) -> Panel:
        panel = self._in_one_unit(self.source.take(rows).with_kpis(self.kpis))
        measures = [k for k, kpi in enumerate(self.kpis) if kpi.role is not Role.REPORTERS]
        if len(measures) == len(self.kpis):
            return panel
        # Counts of reporters alone do not make a row.
        return replace(panel, status=panel.status * has_values(panel.values[..., measures], axis=2))

    def run(self, rows: Indices) -> Outcome:
        outcome = self._outcomes.get(rows.tobytes()) or self._run(rows)
        if self.keeps_outcomes:
            self._outcomes[rows.tobytes()] = outcome
        return outcome

    def revisit[Seen](self, rows: Sequence[int], look: Look[Seen]) -> list[Seen]:
        """Judge these elements again, unless their outcomes were kept.

        `look` is given a block's outcome, and each element's row in that with its place in `rows`.
        """
        places: dict[int, list[int]] = defaultdict(list)
        for place, row in enumerate(rows):
            places[row].append(place)

        def of_block(block: Indices) -> dict[int, Seen]:
            wanted = [(at, place) for at, row in enumerate(block) for place in places.get(row, ())]
            seen = look(self.run(block), wanted)
            return {place: own for (_, place), own in zip(wanted, seen, strict=True)}

        each = np.array(sorted(places), np.intp)
        size = block_size(self.source.grid.periods * len(self.kpis))
        size = min(size, max(_FEW_ELEMENTS, -(-len(each) // resources().threads)))
        blocks = None if self.keeps_outcomes else np.split(each, range(size, len(each), size))
        blocks = [own for own in self.block_rows(blocks) if np.isin(own, each).any()]
        seen = ChainMap(*map_blocks(of_block, blocks))
        return [seen[place] for place in range(len(rows))]

    def _run(self, rows: Indices) -> Outcome:
        panel = self.panel_of(rows)
        history = earlier = saved = None
        if self.model is None:
            history, known = self.judge.learn(panel.between(0, self.learn_until))
            if self.looks_back:
                return Outcome(panel, history, history, known, [history])
        elif self.model.knows(panel.element_names[0]):
            saved = self.model.knowledge_of(panel.element_names)
            earlier, known = self._caught_up(saved, self.model.manifest.history.end, panel)
        elif self.has_since:
            earlier, known = self.judge.learn(panel.between(0, self.judge_from))
        else:
            judged, known = self.judge.learn(panel)
            return Outcome(panel, None, judged, known, [judged])
        judged, known = self.judge.judge(known, panel.between(self.judge_from, panel.grid.periods))
        spans = [each for each in (history, earlier, judged) if each]
        return Outcome(panel, history, judged, known, spans, saved.state if saved else None)

    def _caught_up(
        self, known: Knowledge, end: int, panel: Panel
    ) -> tuple[Judgement | None, Knowledge]:
        """The saved state, carried through any data that comes before the judged periods."""
        if self.grid.start < end:  # judged over again, so what had just happened does not apply
            elements, earlier = panel.elements.height, None
            if self.judge_from and self.judge.detector.needs.neighbours:  # only as their context
                earlier, _ = self.judge.judge(known, panel.between(0, self.judge_from))
            return earlier, replace(
                known,
                habit_state=HabitState.new(elements),
                momentum=Momentum.new(elements, panel.kpis),
            )
        first = panel.grid.periods_before(end)
        if first == self.judge_from:
            return None, known
        return self.judge.judge(known, panel.between(first, self.judge_from))

    def _in_one_unit(self, panel: Panel) -> Panel:
        """A run keeps a KPI's old unit. A model takes the new one, which later data will have."""
        names = [kpi.name for kpi in self.kpis]
        for change in self.new_units:
            panel = replace(panel, values=panel.values.copy())
            series = panel.values[:, :, names.index(change.kpi or "")]
            if self.keeps_model:
                series[:, : change.start] *= change.factor
            else:
                series[:, self.judge_from + change.start :] /= change.factor
        return panel
