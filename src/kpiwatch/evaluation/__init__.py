"""How well a run matches known events. docs/evaluation.md defines the measures."""

from kpiwatch.evaluation.comparison import Comparison, PrecisionRecall, compare_flags, random_flags
from kpiwatch.evaluation.evaluator import Evaluation, evaluate, evaluate_scores
from kpiwatch.evaluation.flag_evaluation import FlagEvaluation
from kpiwatch.evaluation.labels import Labels, label_array, match_labels
from kpiwatch.evaluation.measures import Measures, alarms_from_flags, average_precision, measure
from kpiwatch.evaluation.scores import ScoreTable, read_scores

__all__ = [
    "Comparison",
    "Evaluation",
    "FlagEvaluation",
    "Labels",
    "Measures",
    "PrecisionRecall",
    "ScoreTable",
    "alarms_from_flags",
    "average_precision",
    "compare_flags",
    "evaluate",
    "evaluate_scores",
    "label_array",
    "match_labels",
    "measure",
    "random_flags",
    "read_scores",
]
