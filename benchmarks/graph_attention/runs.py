"""One variant of the network, trained as published, and the alarms that its errors give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.graph_attention.data import Splits
from kpiwatch.detectors.graph_attention import GraphAttention
from kpiwatch.detectors.graph_attention.answers import Answers
from kpiwatch.detectors.graph_attention.scaling import SCALES
from kpiwatch.detectors.graph_attention.thresholds import learn_thresholds
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.settings import GraphAttentionSettings, Settings

MTAD_GAT = {"attention": "gat", "head": "vae", "context": "none"}


def train(data: Splits, seed: int, steps: int | None, **variant: Any) -> GraphAttention:
    settings = Settings(
        preset=data.preset,
        graph_attention={"validation_share": data.validation_share, **variant},
        training={"seed": seed, "steps": steps},
    )
    detector = GraphAttention(settings)
    return detector.using(detector.train(data.history))


def answers_of(detector: GraphAttention, data: Splits) -> Answers:
    """For every period of the data, each from earlier data only."""
    fit = detector.fit(data.history)
    return detector.answer(fit.model, fit.state, data.panel)[0]


@dataclass(frozen=True)
class Errors:
    """[element, kpi, time], with NaN where there is none."""

    validation: Floats
    test: Floats
    least: float = SCALES["min-max"].least_noise

    @classmethod
    def of(cls, answers: Answers, data: Splits) -> Errors:
        errors = np.where(answers.informed, answers.errors, np.nan)
        return cls(errors[..., data.validation], errors[..., data.test_from :])

    def flags(self, rule: str = "exponential") -> Mask:
        chosen = GraphAttentionSettings(threshold=rule)
        return self.test > learn_thresholds(self.validation, self.least, chosen)[..., :1]


def mean_and_deviation(values: Any, digits: int = 3) -> str:
    spread = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"
