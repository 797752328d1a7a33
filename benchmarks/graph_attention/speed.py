"""The network against its literal form, in time and memory, on the paper's three shapes."""

import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

from benchmarks.study import Options, Table, best_seconds
from kpiwatch.detectors.graph_attention.fleet import architecture_of
from kpiwatch.detectors.graph_attention.metadata import CALENDAR_SIZES, Static
from kpiwatch.detectors.graph_attention.network import Architecture, Losses, Network
from kpiwatch.detectors.graph_attention.presets import PRESETS
from kpiwatch.detectors.graph_attention.windows import Series, expect, scoring_batch
from kpiwatch.detectors.neural.hardware import choose_hardware, has_native_bfloat16
from kpiwatch.detectors.neural.matrix import Matrix
from kpiwatch.detectors.neural.trainer import adam, descend
from kpiwatch.settings import GraphAttentionSettings, TrainingSettings
from tests.literal_network import LiteralNetwork

KPIS = {"RAN": 13, "EPC": 205, "TELCO": 12}
PRECISIONS = {"float32": torch.float32, "mixed": torch.bfloat16}
DEVICE = choose_hardware(TrainingSettings(), 0).device
Job = Callable[[], object]


def run(options: Options) -> Iterator[Table]:
    names = [name for name in PRECISIONS if name == "float32" or has_native_bfloat16(DEVICE)]
    memory = {shape: [_in_own_process(shape, name) for name in (None, *names)] for shape in KPIS}
    peaks = [_peak_flops(PRECISIONS[name]) for name in names]
    rows = []
    for shape in KPIS:
        case = Case(shape)
        literal, *ours = best_seconds(*(case.training_step(name) for name in (None, *names)))
        flops = 3 * case.chosen.batch * _gru_flops(case.shape)
        rows.append(
            (shape, "training step", f"{literal:.3g} s", *_gains(literal, ours, flops, peaks))
        )

        # The literal network is given the batch that suits it best.
        batches = [case.chosen.batch // 6, case.chosen.batch, *[512] * (shape == "RAN")]
        jobs = [case.literal_scoring(size) for size in batches] + [case.scoring(n) for n in names]
        seconds = np.array(best_seconds(*jobs)) / [*batches, *[case.windows] * len(names)]
        literal, ours = seconds[: len(batches)].min(), seconds[len(batches) :]
        gains = _gains(literal, ours, _gru_flops(case.shape), peaks)
        rows.append((shape, "scoring a period", f"{1e3 * literal:.3g} ms", *gains))

        literal, *ours = memory[shape]
        shares = (f"{each / literal:.2f} of it" for each in ours)
        rows.append((shape, "training memory", f"{literal / 2**20:,.0f} MiB", *shares))
    peak_text = ", ".join(f"{n} {p / 1e9:,.0f}" for n, p in zip(names, peaks, strict=True))
    title = f"On {DEVICE.type}. In brackets, the share of the peak in GFLOPS: {peak_text}"
    yield Table(title, ("Shape", "Figure", "Literal", *names), rows)


class Case:
    """Random series of one shape. A precision of None stands for the literal network."""

    def __init__(self, name: str) -> None:
        self.chosen, kpis = GraphAttentionSettings(**PRESETS[f"paper-{name.lower()}"]), KPIS[name]
        self.shape = architecture_of(
            self.chosen, kpis=kpis, static_categories=(100, 30), static_reals=2 * kpis
        )
        self.windows = scoring_batch(self.shape)
        rng = np.random.default_rng(0)
        periods = self.shape.window + self.shape.horizon + 600
        self._arrays = (
            rng.random((1, periods, kpis), np.float32),
            rng.integers(0, CALENDAR_SIZES, (periods, len(CALENDAR_SIZES))),
            Static(np.ones((1, 2), np.intp), rng.random((1, 2 * kpis), np.float32)),
        )
        self.series = Series(*self._arrays, DEVICE)

    def training_step(self, precision: str | None) -> Job:
        network = self._network(precision).train()
        optimiser = adam(network, self.chosen.learning_rate)
        places = np.arange(self.chosen.batch)

        def step() -> float:
            windows, following = self.series.cut(places, self.shape.window, self.shape.horizon)
            if precision is None:
                loss = network.loss(windows, following)
            else:
                loss = Losses.of(network(windows), windows.values, following).joint(1, 1)
            descend(optimiser, loss)
            return float(network.forecast_output.bias.detach()[0])  # waits for a GPU

        return step

    def scoring(self, precision: str) -> Job:
        network, (inputs, calendar, static) = self._network(precision).eval(), self._arrays
        stop = self.shape.window + self.windows - 1
        series = Series(inputs[:, :stop], calendar[:stop], static, DEVICE)
        return lambda: expect(network, series, np.zeros(1, np.intp))

    def literal_scoring(self, batch: int) -> Job:
        network, places = self._network(None).eval(), np.arange(batch)

        @torch.no_grad()
        def score() -> object:
            before, at = (self.series.cut(places + n, self.shape.window)[0] for n in (0, 1))
            return torch.stack(network.expect(before, at)).cpu()

        return score

    def _network(self, precision: str | None) -> torch.nn.Module:
        torch.manual_seed(0)
        if precision is None:
            return LiteralNetwork(self.shape).to(DEVICE)
        return Network(self.shape, PRECISIONS[precision]).to(DEVICE)


def _gains(literal: float, ours: list[float], flops: int, peaks: list[float]) -> list[str]:
    pairs = zip(ours, peaks, strict=True)
    return [f"{literal / each:.1f}x ({flops / each / peak:.0%})" for each, peak in pairs]


def _gru_flops(shape: Architecture) -> int:
    """Of one window's pass: only the GRUs' products, and none that the product avoids."""
    encoder, decoder = shape.gru_width, shape.reconstruction_width
    per_step = encoder * (3 * shape.kpis + encoder)
    per_step += decoder * decoder * (2 * shape.reconstruction_layers - 1)
    return 6 * (shape.window * per_step + encoder * decoder)


def _peak_flops(precision: torch.dtype) -> float:
    """The better of PyTorch's plain product and one with packed weights, on large matrices."""
    size = 2_048 if DEVICE.type == "cpu" else 8_192
    left, right = torch.rand(2, size, size, dtype=precision, device=DEVICE)
    jobs = [lambda: float((left @ right)[0, 0])]
    if DEVICE.type == "cpu":
        packed = Matrix(right, precision, size)
        jobs.append(lambda: packed.times(left))
    return 2 * size**3 / min(best_seconds(*jobs, repeats=10))


def _in_own_process(shape: str, precision: str | None) -> int:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(_training_bytes, shape, precision).result()


def _training_bytes(shape: str, precision: str | None) -> int:
    """The whole process at its largest, with its libraries; on a GPU, the tensors there."""
    step = Case(shape).training_step(precision)
    for _ in range(3):
        step()
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
