"""Runs a benchmark with a time limit, and contestants in turns."""
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LOOPBACK_ONLY = Path(__file__).resolve().parents[2] / "scripts/loopback-only"
# Ranks leave their launcher's process group, so only the end of a pid namespace is sure to end them. The shell stays as
# its first process, which would ignore its own alarm or abort.
CONTAINED = [LOOPBACK_ONLY, *"unshare --pid --kill-child --mount-proc sh -c".split(),
             'mount -t tmpfs none /dev/shm && "$@"; exit $?', "sh"]
PATIENCE = float(os.environ.get("BENCH_PATIENCE", 15))
UNITS = {"latency_us": "us", "million_per_s": "M/s", "gb_per_s": "GB/s"}
SAME_DISTANCE = 1.6


def run(command, seconds=PATIENCE, **env):
    """Standard output of command on loopback alone; what it printed so far if it fails or hangs."""
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen([*CONTAINED, *command], env={**os.environ, "TMPDIR": folder, **env}, text=True, errors="replace",
                                   stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            return process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            print(f"ended after {seconds:g} s:", *command, file=sys.stderr)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        return process.communicate()[0]


def probe(command, seconds=PATIENCE, **env):
    rows = (line.split() for line in run(command, seconds, **env).splitlines())
    return {row[0]: float(row[1]) for row in rows if len(row) == 3 and row[2] in UNITS.values()}


@dataclass
class Run:
    figures: dict
    seconds: float
    trips: tuple  # of a cache line, before and after

    def is_at(self, trip):
        return all(trip / SAME_DISTANCE < own < trip * SAME_DISTANCE for own in self.trips)


@dataclass
class Sample:
    runs: dict  # by contestant

    def medians(self):
        """By contestant and figure."""
        return {name: {figure: statistics.median(one.figures[figure] for one in runs if figure in one.figures)
                       for figure in set().union(*(one.figures for one in runs))} for name, runs in self.runs.items()}

    def trips(self):
        return [trip for runs in self.runs.values() for one in runs for trip in one.trips if trip]

    def usual_trip(self):
        return statistics.median_low(self.trips() or [0])

    def at(self, trip):
        return Sample({name: [one for one in runs if one.figures and one.is_at(trip)] for name, runs in self.runs.items()})


def sample(field, programs, rounds):
    """Each contestant's runs, of those made while the two cores were at their usual distance.

    A virtual machine's cores move, which changes a cache line's trip about fourfold from one minute to the next, so the trip
    is timed between the runs. A contestant that loses most of its runs to that gets more. If it still has none, all its
    runs count. One that has hung, or has failed twice, is not run again.
    """
    def trip():
        return probe([programs / "floor", "line"], 2).get("cache_line_latency", 0)

    def is_hopeless(runs):
        return any(one.seconds >= PATIENCE for one in runs) or sum(not one.figures for one in runs) >= 2

    made, before = Sample({name: [] for name in field}), trip()
    for turn in range(2 * rounds - 1):
        kept = made.at(made.usual_trip())
        for name, measure in field.items():
            if is_hopeless(made.runs[name]) or (turn >= rounds and 2 * len(kept.runs[name]) > rounds):
                continue
            start = time.monotonic()
            figures = measure()
            seconds, after = time.monotonic() - start, trip()
            print(f"round {turn + 1}: {name}, {seconds:.1f} s{'' if figures else ', no figure'}", file=sys.stderr)
            made.runs[name].append(Run(figures, seconds, (before, after)))
            before = after
    kept = made.at(made.usual_trip())
    return Sample({name: kept.runs[name] or [one for one in runs if one.figures] for name, runs in made.runs.items()})


def conditions(*samples):
    """A line that says at which distance of the cores the samples were taken, and how many runs they hold."""
    counts = [len(runs) for one in samples for runs in one.runs.values() if runs]
    if not counts:
        raise RuntimeError("no contestant gave a figure")
    trips = [trip for one in samples for trip in one.trips()] or [0]
    usual = statistics.median_low(trips)
    span = f"{min(trips):.3f} to {max(trips):.3f}" if max(trips) > 2 * min(trips) else f"{usual:.3f}"
    return f"Cache line: {span + ' us' if usual else 'not timed'}. Runs kept: {min(counts)} or more of each."
