"""Run a program, and measure its CPU time and memory."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    """Seconds of a process and all its children, and their largest summed memory in GiB."""

    cpu: float
    wall: float
    memory: float
    output: str


def measure(command: list[str], folder: Path, answers: str = "", **environment: str) -> Cost:
    (folder / "input").write_text(answers)
    began, before, peak = time.perf_counter(), os.times(), 0
    with (folder / "input").open() as given, (folder / "output").open("w") as output:
        process = psutil.Popen(
            command,
            cwd=folder,
            stdin=given,
            stdout=output,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
            time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}.")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(cpu, time.perf_counter() - began, peak / 2**30, (folder / "output").read_text())
