"""Every setting, in one model behind the TOML file, the flags and the Python functions."""

from kpiwatch.settings.detectors import (
    AcceptedBaseline,
    ConceptVaeSettings,
    GraphAttentionSettings,
    NeighboursSettings,
    SeasonalSettings,
    TrainingSettings,
    TwoStageSettings,
)
from kpiwatch.settings.loading import key_and_problem, load_settings
from kpiwatch.settings.monitor import (
    Endpoint,
    MonitorSettings,
    PrometheusSettings,
    ReceiverSettings,
)
from kpiwatch.settings.reading import Derivation, KpiSet, KpiSettings, ReadSettings
from kpiwatch.settings.sections import Section, Strict
from kpiwatch.settings.vocabulary import Direction, Role, RollUp, Verdict
from kpiwatch.settings.whole import Settings, in_terms_of_config

__all__ = [
    "AcceptedBaseline",
    "ConceptVaeSettings",
    "Derivation",
    "Direction",
    "Endpoint",
    "GraphAttentionSettings",
    "KpiSet",
    "KpiSettings",
    "MonitorSettings",
    "NeighboursSettings",
    "PrometheusSettings",
    "ReadSettings",
    "ReceiverSettings",
    "Role",
    "RollUp",
    "SeasonalSettings",
    "Section",
    "Settings",
    "Strict",
    "TrainingSettings",
    "TwoStageSettings",
    "Verdict",
    "in_terms_of_config",
    "key_and_problem",
    "load_settings",
]
