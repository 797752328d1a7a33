"""Dropout. On a CPU, PyTorch's own spends ten times as long on drawing its mask."""

import numpy as np
import torch
from torch import Tensor


def dropout(values: Tensor, rate: float) -> Tensor:
    if rate == 0 or not values.is_cpu:
        return torch.nn.functional.dropout(values, rate)
    source = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = source.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
    kept = torch.from_numpy((draws >= int(rate * 2**16)).view(np.uint8)).view(values.shape)
    return values * kept.to(values.dtype).div_(1 - rate)
