"""A fitted model, and its folder of JSON and safetensors files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from kpiwatch.detectors import DETECTORS, Detector, Shared, Trainable, create_detector
from kpiwatch.errors import InputError
from kpiwatch.folders import replace_folder
from kpiwatch.incidents.repeats import Occurrence
from kpiwatch.incidents.sensitivity import FleetNoise
from kpiwatch.ingest.spacing import period_text
from kpiwatch.launch import is_leader
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.pipeline.judge import Knowledge
from kpiwatch.settings import Derivation, SeasonalSettings, Settings, TwoStageSettings

FORMAT_VERSION = 1
_MANIFEST = "model.json"
_SHARED = "shared.safetensors"
_REFIT = "Give the whole folder that `kpiwatch fit` wrote"


class _Version(BaseModel):
    format_version: int


class Manifest(_Version):
    """Everything but the arrays. `blocks` names the elements of each array file, in order."""

    format_version: int = FORMAT_VERSION
    detector: str
    country: str | None
    seasonal: SeasonalSettings
    two_stage: TwoStageSettings | None = None
    history: TimeGrid
    kpis: tuple[Kpi, ...]
    derivation: Derivation = Derivation()
    noise: FleetNoise
    occurrences: tuple[Occurrence, ...]
    blocks: tuple[tuple[str, ...], ...]
    shared: dict[str, Any] | None = None  # describes what all elements share, if anything
    companions: tuple[str, ...] = ()  # other detectors, whose files begin with their name
    choice: tuple[str, ...] = ()
    digests: dict[str, str] = {}  # of the files as written: parts of two models must not be mixed


@dataclass(frozen=True, eq=False)
class Model:
    """What was learned of each element, and its state at the end of the history."""

    manifest: Manifest = field(repr=False)
    blocks: tuple[Knowledge, ...] = field(repr=False)
    shared: Shared | None = field(default=None, repr=False)
    companions: tuple[Model, ...] = field(default=(), repr=False)

    @property
    def members(self) -> tuple[Model, ...]:
        """One for each detector."""
        return self, *self.companions

    @property
    def notes(self) -> tuple[str, ...]:
        """Why it has these detectors, and how the training went, if there was any."""
        each = (create_detector(m.manifest.detector, Settings(), m.shared) for m in self.members)
        trained = (*one.notes() for one in each if isinstance(one, Trainable))
        return *self.manifest.choice, *trained

    @property
    def elements(self) -> list[str]:
        return list(self._place)

    def knows(self, element: str) -> bool:
        return element in self._place

    def strangers(self, elements: Iterable[str]) -> list[str]:
        return [element for element in elements if element not in self._place]

    def knowledge_of(self, elements: Sequence[str]) -> Knowledge:
        block, row = np.array([self._place[element] for element in elements]).T
        parts = [self.blocks[each].take(_as_view(row[block == each])) for each in np.unique(block)]
        joined = Knowledge.join(parts) if len(parts) > 1 else parts[0]
        return joined.take(_as_view(np.argsort(np.argsort(block, kind="stable"))))

    def rows_of(self, elements: Iterable[str]) -> Indices:
        """Each one's row in its block."""
        return np.array([self._place[element][1] for element in elements], np.intp)

    def in_one_block(self) -> Model:
        """In order of name, as data is, so that a block of data needs a mere slice of it."""
        names, companions = sorted(self.elements), (each.in_one_block() for each in self.companions)
        joined = replace(self, blocks=(self.knowledge_of(names),), companions=tuple(companions))
        return joined.stating(blocks=(tuple(names),))

    def renamed(self, aliases: Mapping[str, str]) -> Model:
        """What was learned under a former name serves the present one, unless that has its own."""
        heirs = {
            new: old for old, new in aliases.items() if self.knows(old) and not self.knows(new)
        }
        names = {old: new for new, old in heirs.items()}
        if not names:
            return self
        blocks = tuple(tuple(names.get(n, n) for n in block) for block in self.manifest.blocks)
        past = self.manifest.occurrences
        past = tuple(replace(each, element=names.get(each.element, each.element)) for each in past)
        companions = tuple(each.renamed(aliases) for each in self.companions)
        return replace(self, companions=companions).stating(blocks=blocks, occurrences=past)

    def stating(self, **fields: Any) -> Model:
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def completing(self, given: Settings) -> Settings:
        """What it was fitted with holds unless it is set anew."""
        manifest = self.manifest
        saved = {
            "timezone": manifest.history.timezone,
            "country": manifest.country,
            "seasonal": manifest.seasonal,
        }
        unset: dict[str, Any] = {
            name: saved[name] for name in saved.keys() - given.model_fields_set
        }
        read = manifest.derivation.model_dump(exclude={"kpis"}, exclude_none=True)
        if any(kpi.roll_up for kpi in manifest.kpis):
            read["resample"] = period_text(manifest.history.step_seconds)
        unset["read"] = given.read.over(read)
        unset["kpis"] = manifest.derivation.kpis | given.kpis
        return given.model_copy(update=unset)

    def save(self, folder: str | Path) -> None:
        if is_leader():
            with replace_folder(Path(folder), model_files(Path(folder))) as staging:
                self.write(staging)

    def write(self, folder: Path, prefix: str = "") -> None:
        """Write into a folder that exists."""
        for each in self.companions:
            each.write(folder, f"{each.manifest.detector}.")
        for number, block in enumerate(self.blocks):
            (folder / f"{prefix}{_block_file(number)}").write_bytes(save(block.to_arrays()))
        if self.shared:
            (folder / f"{prefix}{_SHARED}").write_bytes(save(dict(self.shared.arrays)))
        manifest = self.stating(digests=_digests(folder, prefix, self.manifest)).manifest
        (folder / f"{prefix}{_MANIFEST}").write_text(manifest.model_dump_json(), encoding="utf-8")

    @cached_property
    def _place(self) -> dict[str, tuple[int, int]]:
        blocks = enumerate(self.manifest.blocks)
        return {name: (block, row) for block, names in blocks for row, name in enumerate(names)}


def _as_view(rows: Indices) -> Indices | slice:
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


def model_files(folder: Path) -> list[str]:
    """The files of a model that is already in this folder."""
    prefixes = ["", *(f"{name}." for name in DETECTORS)]
    blocks = (p.name for each in prefixes for p in folder.glob(f"{each}block-[0-9]*.safetensors"))
    return [*(each + name for each in prefixes for name in (_MANIFEST, _SHARED)), *blocks]


def load_model(folder: str | Path) -> Model:
    return _load(Path(folder), "")


def _load(folder: Path, prefix: str) -> Model:
    try:
        text = (folder / f"{prefix}{_MANIFEST}").read_bytes()
        if (version := _Version.model_validate_json(text).format_version) != FORMAT_VERSION:
            cause = f"has model format {version}, and this kpiwatch reads format {FORMAT_VERSION}"
            raise InputError(folder, cause, "Upgrade kpiwatch")
        manifest = Manifest.model_validate_json(text)
        shared = None
        if manifest.shared is not None:
            shared = Shared(manifest.shared, load((folder / f"{prefix}{_SHARED}").read_bytes()))
        detector = create_detector(manifest.detector, Settings(), shared)
        numbers = range(len(manifest.blocks))
        blocks = tuple(
            _load_block(folder, prefix, manifest, detector, number) for number in numbers
        )
        found = _digests(folder, prefix, manifest)
        for name, digest in manifest.digests.items():
            if found.get(name) != digest:
                raise InputError(folder, f"{name} was changed, or belongs to another model", _REFIT)
    except FileNotFoundError as error:
        missing = Path(error.filename or _MANIFEST).name
        raise InputError(folder, f"is no complete model: {missing} is missing", _REFIT) from None
    except (OSError, ValidationError, SafetensorError, KeyError) as error:
        cause = f"is not a readable model ({str(error).splitlines()[0]})"
        raise InputError(folder, cause, _REFIT) from None
    companions = (
        ()
        if prefix
        else (_load(folder, f"{name}.") for name in manifest.companions if name in DETECTORS)
    )
    return Model(manifest, blocks, shared, tuple(companions))


def _load_block(
    folder: Path, prefix: str, manifest: Manifest, detector: Detector[Any, Any], number: int
) -> Knowledge:
    arrays = load((folder / f"{prefix}{_block_file(number)}").read_bytes())
    known = Knowledge.from_arrays(arrays, model=detector.model_type, state=detector.state_type)
    shape = (len(manifest.blocks[number]), len(manifest.kpis))
    if known.momentum.streaks.shape != shape:
        raise InputError(folder, f"{_block_file(number)} belongs to another model", _REFIT)
    return known


def _digests(folder: Path, prefix: str, manifest: Manifest) -> dict[str, str]:
    names = [*map(_block_file, range(len(manifest.blocks))), *[_SHARED] * bool(manifest.shared)]
    names = [prefix + name for name in names]
    names += [f"{name}.{_MANIFEST}" for name in manifest.companions if name in DETECTORS]
    digests = {name: _digest(folder / name) for name in names}
    return {_MANIFEST: sha256(json.dumps(manifest.shared).encode()).hexdigest()} | digests


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()


def _block_file(number: int) -> str:
    return f"block-{number:05}.safetensors"
