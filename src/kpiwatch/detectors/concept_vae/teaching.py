"""Learns what the fleet shares: the scale, the concepts, the network, and then its statistics."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch

from kpiwatch.detectors.concept_vae.answers import REACH_SIGMAS, Answers
from kpiwatch.detectors.concept_vae.blocks import LEAST_PERIODS, Block
from kpiwatch.detectors.concept_vae.concepts import (
    find_centroids,
    moments_by_concept,
    nearest_concepts,
)
from kpiwatch.detectors.concept_vae.levels import Levels
from kpiwatch.detectors.concept_vae.presets import choose_settings
from kpiwatch.detectors.concept_vae.records import Fleet, Kinds
from kpiwatch.detectors.concept_vae.trained import Description, Trained
from kpiwatch.detectors.concept_vae.training import Lessons, SequenceTask
from kpiwatch.detectors.contract import Evidence
from kpiwatch.detectors.directives import Directives
from kpiwatch.detectors.neural.checkpoint import Checkpoint
from kpiwatch.detectors.neural.saving import arrays_of
from kpiwatch.detectors.neural.trainer import train
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.errors import InputError
from kpiwatch.panel import Panel, PanelSource
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.statistics import has_values, mean, median, quantile, quantiles
from kpiwatch.progress import Progress
from kpiwatch.settings import ConceptVaeSettings, Settings

_MOST_VALUES = 10_000_000  # of a larger fleet, a random sample of elements is learned from
_LEAST_WANDER = 0.002
_BOUND_SHARE = 0.002  # of the training data lies beyond each learned bound
_LEAST_BOUND, _MOST_BOUND = 3.0, 15.0
_CLIPPED_SIGMAS = 4.0  # faults in the history must not pass for its spread
_INNER_SHARE = 0.99  # of misses; the others count as no larger than these
_CLOUD_POINTS = 400


@dataclass(frozen=True)
class Course:
    """A sample of the history, as the network to start from sees it."""

    start: Trained
    block: Block
    trusted: Mask
    lessons: Lessons

    @classmethod
    def of(
        cls,
        history: PanelSource,
        directives: Directives,
        settings: Settings,
        start: Trained | None,
        progress: Progress,
    ) -> Course:
        panel = _sample(history, directives, settings.training.seed, progress)
        trusted = directives.learnable(panel)
        chosen = start.description.settings if start else choose_settings(settings, history)
        usual = None
        if chosen.scaling == "seasonal":
            usual = Seasonal(settings).fit(panel, directives).evidence
        start = start or _untrained(panel, trusted, usual, chosen, settings)
        block = Block.of(panel, trusted, start.fleet, usual)
        targets = np.where(trusted[..., None], block.view.targets.clip(0, 1), np.nan)
        centroids = start.fleet.kinds.centroid[block.concept] * np.float32(
            chosen.prior == "concepts"
        )
        order = np.random.default_rng(settings.training.seed).permutation(len(targets))
        held_out = max(1, round(chosen.validation_share * len(order)))
        split = order[held_out:] if len(order) > held_out else order, order[:held_out]
        return cls(start, block, trusted, Lessons(block.view.inputs, targets, centroids, *split))

    def taught(
        self, settings: Settings, progress: Progress, start: Trained | None = None
    ) -> Trained:
        start, lessons, training = start or self.start, self.lessons, settings.training
        network, chosen = deepcopy(start.network), start.description.settings
        task, checkpoint = SequenceTask(lessons, chosen, training), None
        if training.checkpoints:
            arrays = (
                lessons.inputs,
                lessons.targets,
                lessons.prior_means,
                *arrays_of([network]).values(),
            )
            checkpoint = Checkpoint(training.checkpoints, f"{chosen!r} {task.schedule}", *arrays)
        done = train(network, task, task.schedule, progress, checkpoint)
        if not start.description.trained_on:
            done.refuse_if_worse()
        facts = {"training": done, "trained_on": len(lessons.training)}
        return Trained(start.description.model_copy(update=facts), start.fleet, network)

    def measured(self, trained: Trained) -> Trained:
        """With each concept's statistics, the bounds, the threshold and the picture."""
        answers, _ = self.block.answers(trained)
        kinds = trained.fleet.kinds
        chosen = trained.description.settings
        concept = self.block.concept
        signal = self._where_trusted(answers.signal)
        if is_tied := trained.network.shape.is_tied:
            signal = signal.clip(-_CLIPPED_SIGMAS, _CLIPPED_SIGMAS)
        centre, deviation = moments_by_concept(signal, concept, len(kinds.centroid))
        kinds = replace(
            kinds, signal_mean=centre, signal_deviation=deviation.clip(min=1 if is_tied else 1e-4)
        )
        trained = replace(trained, fleet=replace(trained.fleet, kinds=kinds))
        answers = replace(answers, trained=trained)
        z_scores = self._where_trusted(answers.z_scores).reshape(-1, signal.shape[2])
        low, high = quantiles(z_scores, (_BOUND_SHARE, 1 - _BOUND_SHARE), axis=0)
        bounds = np.fmax(np.stack([-low, high]), _LEAST_BOUND).clip(max=_MOST_BOUND)
        bounds[0] *= -1
        description, held_out = trained.description, self.lessons.validation
        if chosen.quantile is not None:
            probable = np.where(self.trusted, answers.log_probability, np.nan)[held_out].ravel()
            threshold = float(quantile(probable, 1 - chosen.quantile))
            description = description.model_copy(update={"threshold": threshold})
        return Trained(
            description,
            replace(trained.fleet, bounds=bounds, cloud=self._cloud(answers)),
            trained.network,
        )

    def _where_trusted(self, values: Floats) -> Floats:
        return np.where(self.trusted[..., None], values, np.nan)

    def _cloud(self, answers: Answers) -> Floats:
        points = np.argwhere(self.trusted & has_values(answers.view.targets, axis=2))
        at = tuple(np.random.default_rng(0).permutation(points)[:_CLOUD_POINTS].T)
        return np.stack([self.block.panel.values[at], answers.dimensions[at]], axis=1)


def _sample(history: PanelSource, directives: Directives, seed: int, progress: Progress) -> Panel:
    count = history.elements.height
    most = _MOST_VALUES // (history.grid.periods * len(history.kpis))
    is_wanted, blocks, done = np.random.default_rng(seed).permutation(count) < max(most, 2), [], 0
    for rows in history.block_rows():
        if is_wanted[rows].any():
            panel = history.take(rows[is_wanted[rows]])
            usable = directives.learnable(panel) & has_values(panel.values, axis=2)
            blocks.append(panel.take(np.flatnonzero(usable.sum(axis=1) >= LEAST_PERIODS)))
        progress("Scaling", done := done + len(rows), count)
    if not any(len(block.values) for block in blocks):
        cause = f"has no element with {LEAST_PERIODS} periods to learn from"
        raise InputError("concept-vae", cause, "Give a longer history")
    return Panel.join(blocks)


def _untrained(
    panel: Panel,
    trusted: Mask,
    usual: Evidence | None,
    chosen: ConceptVaeSettings,
    settings: Settings,
) -> Trained:
    seed, kpis = settings.training.seed, len(panel.kpis)
    scale = Levels.learn(panel, trusted, chosen.scaling == "seasonal")
    levels = np.where(trusted[..., None], scale.of(panel), np.nan)
    means = mean(levels, axis=1)
    centroids = find_centroids(means.clip(-1, 1), chosen.concepts, seed)
    concept = nearest_concepts(means, centroids)
    members = np.bincount(concept, minlength=len(centroids)).astype(np.float32)
    expected = scale.of(panel, usual.expected.swapaxes(1, 2)) if usual else means[:, None]
    wander, miss = (
        moments_by_concept(_without_faults(levels - each), concept, len(centroids))[1].clip(
            min=_LEAST_WANDER
        )
        for each in (means[:, None], expected)
    )
    kinds = Kinds(centroids, members, wander, miss, 0 * wander, 0 * wander + 1)
    description = Description(settings=chosen, kpis=kpis, seed=seed)
    network = description.new_network(settings.training)
    network.reach.copy_(torch.from_numpy(REACH_SIGMAS * median(wander, axis=0)))
    nothing = np.zeros((0, 2, kpis), np.float32)
    return Trained(
        description, Fleet(scale, kinds, np.ones((2, kpis), np.float32), nothing), network
    )


def _without_faults(misses: Floats) -> Floats:
    largest = quantile(np.abs(misses).reshape(-1, misses.shape[2]), _INNER_SHARE, axis=0)
    return misses.clip(-largest, largest)
