"""Debian's MPI programs, in sizes where communication matters.

A program's function takes `launch`, which runs a command as an MPI job in an empty folder and returns its output, the
folder of the built probes, and the number of ranks. It returns its figure, or None if the run failed.
"""
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mpi_programs import PROBES, figures_in

HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
HEAT_EQUATION = "*/share/petsc/examples/src/ts/tutorials/ex13.c"
AMMONIA_ENERGY = -56.40380


def steps_for(ranks, steps):
    """Ranks that share a core take longer over a step."""
    return str(steps if ranks == 2 else steps // 4)


def lammps(launch, _, ranks):
    output = launch("lmp", "-log", "none", "-var", "steps", steps_for(ranks, 6000), "-in", PROBES / "liquid.lammps")
    found = re.search(rf"Loop time of (\S+) on {ranks} procs for (\d+) steps", output)
    return found and float(found[1]) / int(found[2]) * 1e6


def petsc_cg(launch, programs, ranks):
    """Each time step is one linear solve, with a matrix that is assembled once."""
    steps = steps_for(ranks, 1200)
    options = {"da_grid_x": "48", "da_grid_y": "48", "ts_dt": "1e-4", "ts_max_steps": steps, "ts_max_time": "1000",
               "snes_type": "ksponly", "snes_lag_jacobian": "-2", "snes_lag_jacobian_persists": "true",
               "ksp_type": "cg", "ksp_rtol": "1e-10", "pc_type": "none"}
    output = launch(programs / "heat", *(word for name, value in options.items() for word in (f"-{name}", value)), "-log_view")
    found = re.search(rf"^TSStep +{steps} +\S+ +(\S+)", output, re.M)
    return found and float(found[1]) / int(steps) * 1e6


def fftw(launch, programs, ranks):
    return figures_in(launch(programs / "transform", steps_for(ranks, 1000))).get("transform")


def nwchem(launch, *_):
    output = launch("nwchem.openmpi", PROBES / "ammonia.nw")
    found = re.search(r"CCSD total energy.*= +(\S+)[\s\S]*Total times.*wall: +(\S+)s", output)
    return float(found[2]) if found and abs(float(found[1]) - AMMONIA_ENERGY) < 1e-4 else None


def random_access(launch, *_):
    Path("hpccinf.txt").write_text(re.sub(r"^2( +Qs)", r"1\1", HPCC_INPUT.read_text(), flags=re.M))
    launch("hpcc")
    output = "".join(path.read_text() for path in Path().glob("hpccoutf.txt"))
    found = re.search(r"^Success=1$.*^MPIRandomAccess_GUPs=(\S+)", output, re.M | re.S)
    return found and float(found[1]) * 1e3


def wavefront(launch, programs, _):
    return figures_in(launch(programs / "wavefront")).get("wavefront")


def builds(source, program, *flags):
    return subprocess.run(["mpicc.openmpi", "-O2", source, "-o", program, *flags, "-lm"]).returncode == 0


def build_heat(programs):
    source = max(Path("/usr/share/petsc").glob(HEAT_EQUATION), default=None)
    flags = subprocess.run(["pkg-config", "--cflags", "--libs", "PETSc"], text=True, capture_output=True).stdout.split()
    return source and flags and builds(source, programs / "heat", *flags)


def build_transform(programs):
    return builds(PROBES / "transform.c", programs / "transform", "-lfftw3_mpi", "-lfftw3")


@dataclass
class Program:
    name: str
    unit: str
    measure: Callable
    prepare: Callable  # takes the folder of the probes, and returns whether the program can run
    most_ranks: int


PROGRAMS = [
    Program("LAMMPS", "us", lammps, lambda _: shutil.which("lmp"), 8),
    Program("PETSc's CG", "us", petsc_cg, build_heat, 8),
    Program("FFTW", "us", fftw, build_transform, 8),
    Program("NWChem", "s", nwchem, lambda _: shutil.which("nwchem.openmpi"), 2),
    Program("RandomAccess", "M/s", random_access, lambda _: shutil.which("hpcc") and HPCC_INPUT.exists(), 2),
    Program("wavefront", "M/s", wavefront, lambda _: True, 2),
]
