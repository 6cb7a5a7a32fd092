"""Inputs, and timing in a process of its own, so that one library's spinning threads cannot slow the next."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Call = Callable[[], Any]


class Timing(NamedTuple):
    seconds: float
    # At the peak, beyond what the process held before the first call.
    megabytes: float = np.nan
    # Whatever number the call returns, such as its loss.
    figure: float = np.nan
    finished: bool = True


def table(rows: int, columns: int, groups: int, dtype: str = "float64", seed: int = 0) -> np.ndarray:
    """Overlapping Gaussian groups in random order, or with no groups uniform noise."""
    rng = np.random.default_rng(seed)
    if not groups:
        return rng.random((rows, columns), dtype)
    means = rng.standard_normal((groups, columns)) * max(3 * groups ** (1 / columns) / columns**0.5, 0.5)
    return means.astype(dtype)[rng.integers(groups, size=rows)] + rng.standard_normal((rows, columns), dtype)


def _megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def _repeat(call: Call, budget: float, results: Any) -> None:
    warnings.simplefilter("ignore")
    Path("/proc/self/clear_refs").write_text("5")
    before, times, peak = _megabytes("VmRSS"), [], None
    try:
        while not times or (times[0] < 10 * budget and sum(times[1:]) < budget):
            answer = None
            start = time.perf_counter()
            answer = call()
            times.append(time.perf_counter() - start)
            peak = _megabytes("VmHWM") - before if peak is None else peak
    except Exception as error:
        results.send(repr(error))
    else:
        results.send(Timing(min(times), peak, answer if isinstance(answer, float) else np.nan))


def measure(call: Call, budget: float = 0.3, patience: float = 120) -> Timing:
    """The best of the calls that fit in ``budget`` seconds. Linux only."""
    receiver, sender = multiprocessing.Pipe(False)
    child = multiprocessing.get_context("fork").Process(target=_repeat, args=(call, budget, sender))
    child.start()
    sender.close()
    try:
        result = receiver.recv() if receiver.poll(patience + 21 * budget) else Timing(patience, finished=False)
    except EOFError:
        result = "crashed"
    finally:
        child.kill()
        child.join()
    if isinstance(result, str):
        raise RuntimeError(result)
    return result


def race(name: str, calls: dict[str, Call], budget: float = 0.3, patience: float = 120) -> tuple[float, str]:
    """Covey's speed-up over the fastest peer that works here, and a line of a Markdown table."""
    ours, peers = measure(calls["covey"], budget), {}
    for peer in [peer for peer in calls if peer != "covey"]:
        try:
            limit = min([patience, *(2 * timing.seconds for timing in peers.values())])
            peers[peer] = measure(calls[peer], budget, limit)
        except RuntimeError as error:
            print(f"  ({peer} left out: {str(error)[:80]})")
    if not peers:
        return np.inf, f"| {name} | {duration(ours.seconds)} | none | | |"
    peer = min(peers, key=lambda peer: peers[peer].seconds)
    theirs, ratio = peers[peer], peers[peer].seconds / ours.seconds
    loss = "" if np.isnan(ours.figure + theirs.figure) else f"{ours.figure / (theirs.figure or 1):.3f}"
    over = "" if theirs.finished else "over "
    cells = name, duration(ours.seconds), f"{peer}, {over}{duration(theirs.seconds)}", f"{over}{ratio:.1f}x", loss
    return ratio, f"| {' | '.join(cells)} |"


HEADER = "| job | covey | fastest peer | speed-up | loss, covey / peer |\n|---|---|---|---|---|"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"
