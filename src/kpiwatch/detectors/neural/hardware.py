"""Where a network runs, and in what precision."""

from dataclasses import dataclass

import torch

from kpiwatch.detectors.neural.team import own_gpu
from kpiwatch.errors import InputError
from kpiwatch.resources.allocator import keep_freed_memory
from kpiwatch.settings import TrainingSettings

_LEAST_WIDTH_FOR_MIXED = 256  # narrower layers wait on their gates, not on their products


@dataclass(frozen=True)
class Hardware:
    """`precision` is that of the large matrix products. Weights and state stay in float32."""

    device: torch.device
    precision: torch.dtype


def choose_hardware(settings: TrainingSettings, widest_layer: int) -> Hardware:
    keep_freed_memory()
    has_gpu = torch.cuda.is_available()
    if settings.device == "cuda" and not has_gpu:
        raise InputError("training.device", "PyTorch finds no GPU", "Leave the setting out")
    device = own_gpu() if has_gpu and settings.device != "cpu" else torch.device("cpu")
    mixed = settings.precision == "mixed" or (
        settings.precision == "auto"
        and widest_layer >= _LEAST_WIDTH_FOR_MIXED
        and has_native_bfloat16(device)
    )
    return Hardware(device, torch.bfloat16 if mixed else torch.float32)


def has_native_bfloat16(device: torch.device) -> bool:
    """Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
