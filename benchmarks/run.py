"""Run the benchmarks, or those named, and write the figures to the manual. Use `make bench`."""

import os
import platform
import re
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import effects
import files
import rivals
import scaling
import selecting
from pages import fill, fill_readme

SECTIONS = [
    *(rivals.sklearn, rivals.shapes, rivals.shipped, rivals.kernels),
    *(rivals.peers, rivals.kernel_peers, rivals.conditional, rivals.overheads),
    *(effects.effects, rivals.segments, selecting.smallest, files.files),
    *(scaling.threads, scaling.start_up, scaling.memory, scaling.wide),
    *(scaling.interrupts, scaling.allocator, scaling.growth, scaling.cluster),
]
LIBRARIES = ("scikit-learn", "numpy", "numba", "pandas", "lightgbm", "catboost")


def machine():
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    processor = (names or [platform.processor()])[0]
    return (
        f"Measured on {os.cpu_count()} cores of {processor}, with {platform.system()}, Python "
        f"{platform.python_version()}, {versions}."
    )


def main(names):
    warnings.simplefilter("ignore")
    missed = []
    for section in (each for each in SECTIONS if each.__name__ in names or not names):
        print(f"\n{section.__doc__}")
        lines = [f"| {section.__doc__} | Measured | Result | Target |", "|---|---|--:|---|"]
        for row in section():
            print(row, flush=True)
            lines.append(str(row))
            missed += [] if row.is_met else [row.job]
        fill("speed.md", section.__name__, "\n".join(lines))
        fill("speed.md", "machine", machine())
        fill_readme()
    print("", *(f"MISSED {job}" for job in missed), sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
