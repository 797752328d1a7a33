"""python -m benchmarks [STUDY...]"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.runner import STUDIES, describe_machine, render, run_study
from benchmarks.study import Options
from kpiwatch.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)} (default: all)")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real data")
    parser.add_argument("--cells", type=int, help="the size of the simulated networks")
    parser.add_argument("--telco", type=Path, help="a folder of TELCO files, for the comparison")
    parser.add_argument("--seeds", type=int, help="how often each network is trained")
    parser.add_argument("--steps", type=int, help="how long each network is trained")
    parser.add_argument("--plots", type=Path, default=Path("build"), help="where plots go")
    arguments = vars(parser.parse_args())
    names, options = arguments.pop("studies") or STUDIES, Options(**arguments)
    if unknown := sorted(set(names) - set(STUDIES)):
        parser.error(f"there is no study {unknown[0]!r}; choose from {', '.join(STUDIES)}")
    print(describe_machine())
    status = 0
    for name in names:
        # A fresh process each, so that no study inherits another's memory or thread limits.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
            try:
                figures = process.submit(run_study, name, options).result()
                print(f"\n## {name}\n\n{render(figures)}", flush=True)
            except InputError as error:
                print(f"\n{name} did not run. {error}", file=sys.stderr)
                status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())
