"""Where a training run stands, and the file from which it resumes."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from kpiwatch.errors import InputError
from kpiwatch.folders import is_present, replace_folder


@dataclass
class Standing:
    step: int
    validations: list[dict[str, float]]
    best_weights: dict[str, Tensor]

    @property
    def rounds_since_best(self) -> int:
        losses = [validation["loss"] for validation in self.validations]
        return len(losses) - 1 - int(np.argmin(losses))


class Checkpoint:
    """The file is named after all that decides the run, so no other run resumes from it."""

    def __init__(self, folder: Path, description: str, *arrays: NDArray[Any]) -> None:
        digest = hashlib.sha256(description.encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).ravel().view(np.uint8).data)
        self.path = folder / f"checkpoint-{digest.hexdigest()[:16]}.safetensors"

    def save(self, standing: Standing, network: nn.Module, optimiser: torch.optim.Adam) -> None:
        groups = {"network": network.state_dict(), "best": standing.best_weights}
        groups |= {str(index): state for index, state in optimiser.state_dict()["state"].items()}
        tensors = {f"{key}/{name}": group[name] for key, group in groups.items() for name in group}
        facts = {"standing": json.dumps([standing.step, standing.validations])}
        with replace_folder(self.path.parent, [self.path.name]) as staging:
            save_file(tensors, staging / self.path.name, facts)

    def restore(self, network: nn.Module, optimiser: torch.optim.Adam) -> Standing | None:
        if not is_present(self.path):
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                step, validations = json.loads(file.metadata()["standing"])
                for key in file.keys():  # noqa: SIM118 (it is no dictionary)
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            cause = f"is not a readable checkpoint ({error})"
            raise InputError(self.path, cause, "Delete it, to train from the start") from None
        network.load_state_dict(groups.pop("network"))
        best_weights = groups.pop("best")
        moments = {int(index): state for index, state in groups.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        return Standing(step, validations, best_weights)
