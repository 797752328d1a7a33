"""Takes one block of elements from its values to the network's answers."""

from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.carried import after_nothing
from kpiwatch.detectors.concept_vae.answers import Answers
from kpiwatch.detectors.concept_vae.concepts import nearest_concepts
from kpiwatch.detectors.concept_vae.records import Acquaintance, Fleet
from kpiwatch.detectors.concept_vae.trained import Trained
from kpiwatch.detectors.concept_vae.views import View
from kpiwatch.detectors.concept_vae.windows import rebuild
from kpiwatch.detectors.contract import Evidence
from kpiwatch.panel import DAY, Panel
from kpiwatch.panel.arrays import Floats, Indices, Mask

LEAST_PERIODS = 7
_NEWCOMER_SECONDS = 7 * DAY


@dataclass(frozen=True)
class Block:
    """`usual` is what `seasonal` expects of the panel, by default."""

    panel: Panel
    view: View
    acquaintance: Acquaintance  # at its end
    concept: Indices

    @classmethod
    def of(
        cls,
        panel: Panel,
        trusted: Mask,
        fleet: Fleet,
        usual: Evidence | None,
        before: Acquaintance | None = None,
    ) -> Block:
        """Without an acquaintance from `before`, the panel is a history."""
        levels = fleet.levels.of(panel)
        lessons = np.where(trusted[..., None], levels, np.nan)
        if before is None:
            of_newcomers = max(LEAST_PERIODS, panel.grid.periods_in(_NEWCOMER_SECONDS))
            after = Acquaintance.of(lessons, LEAST_PERIODS, of_newcomers)
            is_known = np.ones_like(trusted)
        else:
            after, is_known = before.after(lessons)
        concept = nearest_concepts(after.means, fleet.kinds.centroid)
        given = panel, fleet, levels, np.where(is_known[..., None], after.means[:, None], np.nan)
        view = (
            View.beside_usual(*given, trusted, usual, concept)
            if usual
            else View.as_published(*given, trusted)
        )
        return cls(panel, view, after, concept)

    def answers(self, trained: Trained, earlier: Floats | None = None) -> tuple[Answers, Floats]:
        """Also its inputs, behind the `earlier` ones."""
        view, window = self.view, trained.description.settings.window
        inputs = (
            after_nothing(view.inputs, window)
            if earlier is None
            else np.hstack([earlier, view.inputs])
        )
        names, stride = self.panel.element_names, window - window // 10
        rebuilt = rebuild(trained.sampler, inputs, view.targets, names, self.panel.grid, stride)
        return Answers(trained, view, rebuilt, self.concept), inputs
