"""All that a watch has added to its model, as one safetensors file."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.numpy import load, save

from kpiwatch.incidents.artefacts import Artefacts
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel import TimeGrid
from kpiwatch.pipeline.judge import Carried
from kpiwatch.pipeline.live import NewUnit, Watch
from kpiwatch.pipeline.model import Model


class _Header(BaseModel):
    grid: TimeGrid
    new_units: tuple[NewUnit, ...]


def checkpoint_of(watch: Watch) -> bytes:
    header = _Header(grid=watch.grid, new_units=watch.new_units).model_dump_json()
    arrays = {"header": np.frombuffer(header.encode(), np.uint8)}
    for number, (member, findings) in enumerate(
        zip(watch.model.members, watch.findings, strict=True)
    ):
        stretches, artefacts = findings.loose_ends()
        elements = io.BytesIO()
        findings.topology.elements.write_parquet(elements)
        own = {"elements": np.frombuffer(elements.getvalue(), np.uint8), **_dense(findings)}
        own |= stretches.to_arrays("stretches.") | artefacts.to_arrays("artefacts.")
        own |= member.blocks[0].carried.to_arrays("carried.")
        arrays |= {f"{number}.{name}": np.ascontiguousarray(each) for name, each in own.items()}
    return save(arrays)


def resume(model: Model, checkpoint: Path) -> Watch:
    """`model` is in one block. Its own state is not used."""
    arrays = load(checkpoint.read_bytes())
    header = _Header.model_validate_json(arrays["header"].tobytes())
    members, findings = [], []
    for number, member in enumerate(model.members):
        known = member.blocks[0]
        carried = Carried.from_arrays(arrays, f"{number}.carried.", state=type(known.state))
        members.append(replace(member, blocks=(known.carrying(carried),)))
        elements = pl.read_parquet(arrays[f"{number}.elements"].tobytes())
        own = Findings(Topology(elements), header.grid, member.manifest.kpis)
        for name, array in _dense(own).items():
            array[:] = arrays[f"{number}.{name}"]
        own.take_up(
            Stretches.from_arrays(arrays, f"{number}.stretches."),
            Artefacts.from_arrays(arrays, f"{number}.artefacts."),
        )
        findings.append(own)
    model = replace(members[0], companions=tuple(members[1:]))
    return Watch(model, tuple(findings), header.new_units)


def _dense(findings: Findings) -> dict[str, NDArray[Any]]:
    """The arrays themselves, and no copies."""
    return {
        "score": findings.score,
        "site_extra_traffic": findings.site_extra_traffic,
        **vars(findings.timeline.streams),
        **{f"tally.{name}": sums for name, sums in vars(findings.tally).items()},
    }
