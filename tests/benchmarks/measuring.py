"""Running a command to its end, with its time and the memory of all its processes."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

BIN = Path(sys.executable).parent
JOB = Path(__file__).parents[2] / "jobs" / "train.py"
os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}


class Measured(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the processes' summed resident sets, shared pages and all
    output: str
    cpu_seconds: float  # of all the processes
    python_gigabytes: float  # the peak of the largest process that is not a JVM


def measure(*command):
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([str(part) for part in command], stdout=log, stderr=log)
        python_peak, cpu_by_process = 0, {}
        ended = threading.Event()
        threading.Thread(target=lambda: (process.wait(), ended.set())).start()
        while not ended.wait(0.5):  # looking more often would take time from the command
            with contextlib.suppress(psutil.NoSuchProcess):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(_resident(member) for member in tree))
                for member in tree:
                    with contextlib.suppress(psutil.Error):  # it has just ended
                        cpu_by_process[member.pid] = sum(member.cpu_times()[:2])
                        if not member.exe().endswith("/java"):
                            python_peak = max(python_peak, _resident(member))
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise subprocess.SubprocessError(f"{command} failed:\n{output[-3000:]}")
    return Measured(seconds, peak / 1e9, output, sum(cpu_by_process.values()), python_peak / 1e9)


def summary(measured):
    return (
        f"{measured.seconds:.0f} s, {measured.cpu_seconds:.0f} s of CPU, "
        f"{measured.gigabytes:.1f} GB in all, {measured.python_gigabytes:.2f} GB in one Python"
    )


def train(corpus, output, *flags, master="local[2]", spark=()):
    """Time the job through spark-submit; return the measurement and the manifest."""
    submit = [BIN / "spark-submit", "--master", master, "--conf", "spark.ui.enabled=false", *spark]
    measured = measure(*submit, JOB, "--input", corpus, "--output", output, "--overwrite", *flags)
    return measured, json.loads((output / "manifest.json").read_text())


def _resident(process):
    try:
        # A JVM that starts a program is two processes for an instant, which share all memory.
        is_spawning = process.exe().endswith("/java") and process.parent().exe() == process.exe()
        return 0 if is_spawning else process.memory_info().rss
    except (psutil.Error, AttributeError):  # it has just ended
        return 0
