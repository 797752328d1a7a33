"""The processes that torchrun starts, which train one network on a share of each batch."""

import atexit
import os
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from kpiwatch.errors import MachineError
from kpiwatch.panel.arrays import Indices

type Objective = Callable[[int], Tensor]  # the loss of a step


def size() -> int:
    is_launched = distributed.is_available() and distributed.is_torchelastic_launched()
    return int(os.environ["WORLD_SIZE"]) if is_launched else 1


def rank() -> int:
    return int(os.environ["RANK"]) if size() > 1 else 0


def own_gpu() -> torch.device:
    if size() == 1:
        return torch.device("cuda")
    if (number := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
        cause = f"there are more processes than this machine's {torch.cuda.device_count()} GPUs"
        raise MachineError("torchrun", cause, "Give --nproc-per-node gpu, or kpiwatch --device cpu")
    return torch.device("cuda", number)


def pooled(sums_of: Callable[[Indices], Iterable[Tensor]], batch: Indices) -> list[Tensor]:
    """Sums over the whole batch, of which each process works out its share.

    A mean or a root must be taken of these, as the mean of the processes' own would be another
    loss. The gradient is scaled up, since DistributedDataParallel then averages it.
    """
    if size() == 1:
        return list(sums_of(batch))
    share = batch[rank() :: size()]
    own = torch.stack([each.float() for each in sums_of(share if len(share) else batch[:1])])
    own = own * bool(len(share))
    total = own.detach().clone()
    distributed.all_reduce(total)
    return list(total + size() * (own - own.detach()))


def together(network: nn.Module, objective: Objective) -> Objective:
    """The same objective, whose gradients are averaged over the processes."""
    if size() == 1:
        return objective
    if not distributed.is_initialized():
        device = next(network.parameters()).device
        if device.type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    # Some settings leave weights unused, but the same ones at every step.
    return DistributedDataParallel(_Module(network, objective), static_graph=True)


def agreed[Said](own: Said) -> Said:
    """The first process's, so that rounding cannot make one stop before the others."""
    return _of_each(own)[0]


def check_alike(step: int, loss: float) -> None:
    """Gradients of different data would be averaged without complaint."""
    if any(at != step or abs(own - loss) > 1e-3 * abs(loss) for at, own in _of_each((step, loss))):
        cause = "its processes have different data, settings or checkpoints"
        raise MachineError("torchrun", cause, "Give each the same, on a file system that all share")


def _of_each[Said](own: Said) -> list[Said]:
    each = [own] * size()
    if size() > 1:
        distributed.all_gather_object(each, own)
    return each


class _Module(nn.Module):
    def __init__(self, network: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.network, self.objective = network, objective

    def forward(self, step: int) -> Tensor:
        return self.objective(step)
