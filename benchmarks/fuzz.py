"""Damaged input for every reader and for formulas: `python -m benchmarks.fuzz MINUTES [SEED]`."""

import faulthandler
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from itertools import count
from pathlib import Path

from kpiwatch import InputError, InputWarning
from tests.ingest.damage import CASES, run_case

HANG_SECONDS = 60  # then the process ends, with the stack of every thread
_FORMULAS_PER_ROUND = 5


def outcome(name: str, seed: int) -> str:
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    with tempfile.TemporaryDirectory(prefix=f"fuzz-{name}-{seed}-") as folder:
        try:
            run_case(name, seed, Path(folder))
        except InputError:
            return "refused"
        except KeyboardInterrupt:
            raise
        except BaseException:  # a panic in Rust is no Exception
            print(f"{name} {seed}\n{traceback.format_exc()}", flush=True)
            return "crashed"
    return "read"


def main(minutes: int, first_seed: int = 0) -> bool:
    faulthandler.enable()
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", InputWarning)
    stop, outcomes = time.monotonic() + 60 * minutes, {name: Counter[str]() for name in CASES}
    for seed in count(first_seed, _FORMULAS_PER_ROUND):
        for name, own in outcomes.items():
            tries = _FORMULAS_PER_ROUND if name == "formulas" else 1
            own.update(outcome(name, seed + more) for more in range(tries))
        if time.monotonic() > stop:
            break
    for name, own in (outcomes | {"all": sum(outcomes.values(), Counter())}).items():
        print(name, dict(own))
    return any(own["crashed"] for own in outcomes.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
