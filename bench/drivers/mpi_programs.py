"""The MPI programs that bench/drivers/report runs, under btl_mpi and on stock Open MPI.

Each function takes `launch`, which runs a command as an MPI job and returns its output. A run that fails gives no figure.
"""
import contextlib
import re
import tempfile
from pathlib import Path

PROBES = Path(__file__).resolve().parents[1] / "probes"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
ANY_MPIRUN = "mpirun.openmpi --allow-run-as-root --mca oob_tcp_if_include lo".split()
MPIRUN = [*ANY_MPIRUN, *"-np 2 --bind-to core".split()]
CROWDED_MPIRUN = ["taskset", "-c", "0,1", *ANY_MPIRUN, *"-np 8 --oversubscribe --bind-to none --mca mpi_yield_when_idle 1".split()]
OB1 = "--mca pml ob1 --mca btl_tcp_if_include lo --mca btl".split()
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self".split()
BTL_MPI = Path("build/bin/btl_mpi").resolve()
OURS = [*MPIRUN, BTL_MPI]


def on_one_host(mpirun):
    return {"ob1": ([*mpirun, *OB1, "self,vader"], {}), "pml/ucx": ([*mpirun, *UCX], {}), "btl_mpi": ([*mpirun, BTL_MPI], {})}


# link: contestant: (launcher, environment). Ours is the last.
LAUNCHERS = {
    "one host": on_one_host(MPIRUN),
    "tcp": {"ob1": ([*MPIRUN, *OB1, "self,tcp"], {}), "pml/ucx": ([*MPIRUN, *UCX], {"UCX_TLS": "tcp,self"}),
            "btl_mpi": (OURS, {"FI_PROVIDER": "net"})},
}
COLLECTIVE_LAUNCHERS = {**LAUNCHERS, "8 ranks on one host": on_one_host(CROWDED_MPIRUN)}
MESSAGE_UNITS = {"latency_8B": "us", "isend_rate_8B": "M/s", "send_rate_8B": "M/s", "allreduce_8B": "us",
                 "exchange_4KiB": "us", "exchange_64KiB": "us"}
HALO_UNITS = dict.fromkeys(("halo_4KiB", "halo_64KiB", "halo_256KiB", "halo_1MiB", "stream_1MiB", "column_32KiB", "rows_512KiB"), "us")
COLLECTIVE_UNITS = dict.fromkeys((
    "barrier", *(f"{call}_{size}" for call in ("allreduce", "bcast", "allgather") for size in ("8B", "16KiB", "1MiB")),
    *(f"alltoall_{size}" for size in ("8B", "1KiB", "16KiB", "1MiB")), "iallreduce_4MiB_wait"), "us")
PROGRAM_UNITS = {"MPIRandomAccess": "M/s", "wavefront": "M/s", "LAMMPS": "us"}
OVERLAP_UNITS = {f"{side}_{other}": "us" for side in ("receive_sender", "send_receiver") for other in ("sleeps", "computes")}
BLOCKED_UNITS = {"alone": "us", "beside_32_receives": "us", "beside_32_probes": "us"}


def figures_in(output):
    return {name: float(value) for name, value in re.findall(r"^(\w+) (\S+) (?:us|M/s)$", output, re.M)}


def messages(launch, programs):
    return figures_in(launch(programs / "mpi4", "messages"))


def halos(launch, programs):
    return figures_in(launch(programs / "halo"))


def collectives(launch, programs):
    return figures_in(launch(programs / "collectives"))


def overlap(launch, programs):
    return figures_in(launch(programs / "overlap"))


def blocked(launch, programs):
    return figures_in(launch(programs / "blocked"))


def random_access(launch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hpccinf.txt").write_text(re.sub(r"^2( +Qs)", r"1\1", HPCC_INPUT.read_text(), flags=re.M))
        with contextlib.chdir(folder):
            launch("hpcc")
        output = "".join(path.read_text() for path in Path(folder).glob("hpccoutf.txt"))
    found = re.search(r"^Success=1$.*^MPIRandomAccess_GUPs=(\S+)", output, re.M | re.S)
    return {"MPIRandomAccess": float(found[1]) * 1e3} if found else {}


def lammps(launch):
    output = launch("lmp", "-log", "none", "-in", PROBES / "liquid.lammps")
    found = re.search(r"Loop time of (\S+) on 2 procs for (\d+) steps", output)
    return {"LAMMPS": float(found[1]) / int(found[2]) * 1e6} if found else {}


def whole_programs(launch, programs):
    return {**random_access(launch), **figures_in(launch(programs / "wavefront")), **lammps(launch)}
