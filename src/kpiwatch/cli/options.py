"""The options that several commands share. One that is left out is None, so the config wins."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from kpiwatch.settings import ReadSettings, Section, TrainingSettings

_NETWORK = Group("The network", sort_key=1)
_READING = Group("Overriding the reader's guesses", sort_key=2)
_TRAINING = Group("Training a neural detector", sort_key=3)

Data = Annotated[
    list[str],
    Parameter(help="Files, folders or globs.", negative=(), json_list=False),
]
Config = Annotated[
    Path | None, Parameter(metavar="FILE", help="Settings in TOML. Options override them.")
]
Timezone = Annotated[
    str | None,
    Parameter(metavar="ZONE", help="The network's time zone, such as Europe/Oslo. Default: UTC."),
]
Country = Annotated[
    str | None, Parameter(metavar="CODE", help="Whose public holidays apply, such as NO.")
]
Detectors = Annotated[
    tuple[str, ...] | None,
    Parameter(
        name="--detector",
        metavar="NAME",
        help="seasonal, graph-attention, neighbours, two-stage or concept-vae. Can be repeated. "
        "Default: those that the data supports.",
    ),
]
NeuralDetector = Annotated[
    tuple[str, ...] | None,
    Parameter(
        name="--detector",
        metavar="NAME",
        help="graph-attention, which is the default, neighbours or concept-vae.",
    ),
]
Preset = Annotated[
    str | None,
    Parameter(metavar="NAME", help="A named set of the detector's settings: see docs/settings.md."),
]
Labels = Annotated[
    list[str] | None,
    Parameter(
        metavar="FILE",
        json_list=False,
        help="For two-stage to learn from: element, start, end; optionally verdict, confirmed_at.",
    ),
]
Cluster = Annotated[
    str | None,
    Parameter(metavar="ADDRESS", help="A Dask scheduler, whose workers read and judge the shards."),
]
Training = Annotated[TrainingSettings | None, Parameter(name="*", group=_TRAINING)]
AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON, for programs.")]


@Parameter(name="*", group=_NETWORK)
@dataclass(frozen=True)
class DataOptions:
    """What every command that reads KPIs accepts. Each field of `ReadSettings` becomes a flag."""

    elements: Annotated[
        Path | None,
        Parameter(metavar="FILE", help="A table of each element's site, area, band and position."),
    ] = None
    timezone: Timezone = None
    country: Country = None
    config: Config = None
    memory: Annotated[
        str | None,
        Parameter(metavar="SIZE", help="The memory to stay within, such as 2GiB."),
    ] = None
    read: Annotated[ReadSettings | None, Parameter(name="*", group=_READING)] = None

    def keywords(self) -> dict[str, Any]:
        """As `kpiwatch.read`, `fit` and `detect` take them."""
        return vars(self) | {"read": given(self.read)}


def given(section: Section | None) -> dict[str, Any] | None:
    """Only the flags that were typed, so that the config's other settings hold."""
    return section.model_dump(exclude_unset=True) if section else None


NO_OPTIONS = DataOptions()
