"""What the detectors, and their training, can be told."""

from datetime import date, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from kpiwatch.settings.sections import Section


class SeasonalSettings(Section):
    """The `seasonal` detector."""

    level_half_life_days: float = Field(default=2.0, gt=0)


class TrainingSettings(Section):
    """How neural networks are trained."""

    steps: int | None = Field(
        default=None,
        ge=1,
        le=100_000_000,
        description="The budget, in batches. Default: by the detector and its preset.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The same seed, the same network.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where networks run. A GPU is used if there is one."
    )
    precision: Literal["auto", "float32", "mixed"] = Field(
        default="auto", description="Mixed is used where the hardware gains from it."
    )
    checkpoints: Path | None = Field(
        default=None, description="A folder in which training is saved, and from which it resumes."
    )


class GraphAttentionSettings(Section):
    """The `graph-attention` detector. What is left out comes from the preset, or from the data."""

    window: int = Field(default=24, ge=1, le=2_048)
    horizon: int = Field(default=1, ge=1, le=2_048)
    kernel: int = Field(default=4, ge=1, le=64)
    gru_width: int = Field(default=64, ge=1, le=2_048)
    forecast_layers: int = Field(default=1, ge=0, le=8)
    forecast_width: int = Field(default=64, ge=1, le=2_048)
    reconstruction_layers: int = Field(default=1, ge=1, le=8)
    reconstruction_width: int = Field(default=64, ge=1, le=2_048)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    attention: Literal["gat", "gatv2"] = "gatv2"
    head: Literal["ae", "vae"] = "ae"
    context: Literal["both", "none", "block1", "block2", "static", "dynamic"] = "both"
    skip_connections: bool = True

    scaling: Literal["seasonal", "min-max"] = "seasonal"
    most_missing: float = Field(default=0.9, ge=0, le=1)
    validation_share: float = Field(default=0.2, gt=0, lt=1)
    stride: int = Field(default=1, ge=1, le=1_000_000)
    batch: int = Field(default=64, ge=1, le=4_096)
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    patience: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0, le=1)
    reconstruction_weight: float = Field(default=1.0, ge=0)
    kl_weight: float = Field(default=1.0, ge=0)

    threshold: Literal["calibrated", "exponential", "gamma", "peaks"] = "calibrated"
    quantile: float = Field(default=0.999, ge=0.9, lt=1)


class NeighboursSettings(Section):
    """The `neighbours` detector. What is left out comes from the preset, or from the data."""

    kpis: tuple[str, ...] = ()
    file: Path | None = None
    count: int = Field(default=32, ge=1, le=1_000)
    context: int = Field(default=168, ge=2, le=10_080)
    horizon: int = Field(default=24, ge=1, le=1_440)
    stride: int = Field(default=12, ge=1, le=1_440)
    scaling: Literal["seasonal", "log"] = "seasonal"

    scaler_width: int = Field(default=16, ge=1, le=1_024)
    embedding_width: int = Field(default=16, ge=1, le=1_024)
    embedding: int = Field(default=6, ge=1, le=64)
    auto_scaler: bool = True
    readout: Literal["linear", "network"] = "linear"
    self_calibrating: bool = True

    batch: int = Field(default=256, ge=1, le=4_096)
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
    training_days: float | None = Field(default=None, gt=0)
    validation_share: float = Field(default=0.1, gt=0, lt=0.5)
    test_share: float = Field(default=0.0, ge=0, lt=0.5)

    least_entropy: float = Field(default=0.7, ge=0)
    error_percentile: int = Field(default=90, ge=1, le=100)
    most_error: float | None = Field(default=None, gt=0)
    merge: Literal["mean", "worst"] = "mean"
    threshold: float | None = Field(default=None, gt=0)

    @property
    def window(self) -> int:
        return self.context + self.horizon


class TwoStageSettings(Section):
    """The `two-stage` detector. What is left out comes from the preset."""

    kpis: tuple[str, ...] = Field(default=(), max_length=200)
    region: str | None = None
    encoding: Literal["one-hot", "trigonometric", "spline", "rbf"] = "rbf"
    bases: int | None = Field(default=None, ge=2, le=288)
    self_calibrating: bool = True

    baseline: Literal["linear", "neural"] = "linear"
    classifier: Literal["linear", "neural"] = "linear"
    hidden: int = Field(default=16, ge=1, le=256)
    baseline_rate: float = Field(default=0.01, gt=0, le=0.03)
    classifier_rate: float = Field(default=0.02, ge=0, le=1)
    neural_rate: float = Field(default=3e-4, gt=0, le=0.1)
    failure_cost: float = Field(default=1.5, gt=0, le=1_000)

    warm_up_days: float = Field(default=7, gt=0, le=366)
    label_delay_days: float = Field(default=0, ge=0, le=366)
    normal_after_days: float = Field(default=2, gt=0)
    horizon_days: float = Field(default=14, gt=0, le=92)


class ConceptVaeSettings(Section):
    """The `concept-vae` detector. What is left out comes from the preset, or from the data."""

    concepts: int = Field(default=500, ge=1, le=2_000)
    prior: Literal["concepts", "standard"] = "concepts"
    scaling: Literal["seasonal", "min-max"] = "seasonal"
    window: int = Field(default=100, ge=2, le=1_000)
    width: int = Field(default=32, ge=2, le=512, multiple_of=2)
    free_dimensions: int = Field(default=25, ge=1, le=256)

    reconstruction_weight: float = Field(default=1.0, gt=0, le=1_000)
    batch: int = Field(default=64, ge=1, le=4_096)
    learning_rate: float = Field(default=5e-3, gt=0, le=1)
    validation_share: float = Field(default=0.1, gt=0, lt=1)

    samples: int = Field(default=10, ge=1, le=100)
    z_limit: float | None = Field(default=None, gt=0)
    quantile: float | None = Field(default=None, ge=0.9, lt=1)


Preset = Literal[
    "default",
    "paper",
    "paper-ran",
    "paper-epc",
    "paper-telco",
    "c-mtad-gat",
    "mtad-gat",
    "beta-mtad-gat",
    "c-anemon",
    "paper-neural",
    "plain-vae",
]


class AcceptedBaseline(Section):
    """An operator's word that an element's level from `since` on is the new normal."""

    since: datetime | date
    element: str | None = None
    kpis: tuple[str, ...] = ()
