"""Timing, peak memory and Markdown tables, for all the benchmarks."""

import ctypes
import gc
import os
import platform
import re
import time
from pathlib import Path

THREADS = len(os.sched_getaffinity(0))


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{THREADS} cores of {model[1] if model else platform.machine()}"


def status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(work, budget=1.5, most=7):
    """The best time of the runs that fit the budget, the first run's added memory, the result."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    time.sleep(0.25)  # The last library's threads may still be spinning.
    Path("/proc/self/clear_refs").write_text("5")
    before, times, peak = status_bytes("VmRSS"), [], None
    while not times or (sum(times) + min(times) < budget and len(times) < most):
        result = None
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        peak = status_bytes("VmHWM") - before if peak is None else peak
    return min(times), peak, result


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
