"""Networks as the arrays of a saved model, and the settings that such a model was made with."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from kpiwatch.errors import InputError
from kpiwatch.settings import Section

Chosen = TypeVar("Chosen", bound=Section)


def arrays_of(networks: Sequence[nn.Module]) -> dict[str, NDArray[Any]]:
    return {
        f"{number}.{name}": weight.cpu().numpy()
        for number, network in enumerate(networks)
        for name, weight in network.state_dict().items()
    }


def load_weights(networks: Sequence[nn.Module], arrays: Mapping[str, NDArray[Any]]) -> None:
    for number, network in enumerate(networks):
        for name, weight in network.state_dict().items():
            saved = arrays[f"{number}.{name}"]
            if saved.shape != weight.shape or not np.isfinite(saved).all():
                raise InputError("--model", f"has damaged weights ({name})", "Fit it again")
            weight.copy_(torch.tensor(saved))


def revised(saved: Chosen, stated: Chosen, changeable: Collection[str]) -> Chosen:
    """A saved model's settings, with those stated anew that can still take effect."""
    given = {name: getattr(stated, name) for name in stated.model_fields_set}
    for name in sorted(given.keys() - changeable):
        if given[name] != getattr(saved, name):
            cause = f"has {name} = {getattr(saved, name)!r}, and {given[name]!r} is asked for"
            raise InputError("--model", cause, "Leave out the setting or preset, or fit anew")
    return saved.model_copy(update=given)
