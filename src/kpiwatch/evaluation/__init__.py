"""How well a run matches known events. docs/evaluation.md defines the measures."""

from kpiwatch.evaluation.evaluator import Evaluation, evaluate, evaluate_scores
from kpiwatch.evaluation.labels import Labels, match_labels
from kpiwatch.evaluation.measures import Measures, alarms_from_flags, average_precision, measure
from kpiwatch.evaluation.scores import ScoreTable, read_scores

__all__ = [
    "Evaluation",
    "Labels",
    "Measures",
    "ScoreTable",
    "alarms_from_flags",
    "average_precision",
    "evaluate",
    "evaluate_scores",
    "match_labels",
    "measure",
    "read_scores",
]
