"""The MPI programs that bench/drivers/report runs, under btl_mpi and on stock Open MPI.

Each function takes `launch`, which runs a command as an MPI job and returns its output. The job starts in an empty
folder. A run that fails gives no figure.
"""
import re
import shutil
from pathlib import Path

PROBES = Path(__file__).resolve().parents[1] / "probes"
MPI_TESTS = PROBES.parents[1] / "tests/mpi"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
ANY_MPIRUN = "mpirun.openmpi --allow-run-as-root --mca oob_tcp_if_include lo".split()
MPIRUN = [*ANY_MPIRUN, *"-np 2 --bind-to core".split()]
CROWDED_MPIRUN = ["taskset", "-c", "0,1", *ANY_MPIRUN, *"-np 8 --oversubscribe --bind-to none --mca mpi_yield_when_idle 1".split()]
OB1 = "--mca pml ob1 --mca btl_tcp_if_include lo --mca btl".split()
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self".split()
BTL_MPI = Path("build/bin/btl_mpi").resolve()
OURS = [*MPIRUN, BTL_MPI]
# Two network namespaces, joined by a NIC called wire, which UCX finds only in a fresh /sys.
TWO_HOSTS = [MPI_TESTS / "two-hosts", "sh", "-c", 'mount -t sysfs none /sys && HOSTS_HAVE_OWN_PIDS=yes exec "$@"', "sh"]
APART_MPIRUN = [*TWO_HOSTS, "mpirun.openmpi", "--mca", "plm_rsh_agent", MPI_TESTS / "pretend-ssh",
                *"--allow-run-as-root --leave-session-attached -np 2 --host 192.0.2.1,192.0.2.2".split(),
                *"--mca oob_tcp_if_include wire --mca if_base_do_not_resolve 1 --mca rtc ^hwloc".split()]
# Open MPI would bind the rank of each host to core 0.
PIN = ["sh", "-c", 'exec taskset -c "$OMPI_COMM_WORLD_RANK" "$@"', "sh"]


def on_one_host(mpirun):
    return {"ob1": ([*mpirun, *OB1, "self,vader"], {}), "pml/ucx": ([*mpirun, *UCX], {}), "btl_mpi": ([*mpirun, BTL_MPI], {})}


# link: contestant: (launcher, environment). Ours is the last.
LAUNCHERS = {
    "one host": on_one_host(MPIRUN),
    "tcp": {"ob1": ([*MPIRUN, *OB1, "self,tcp"], {}), "pml/ucx": ([*MPIRUN, *UCX], {"UCX_TLS": "tcp,self"}),
            "btl_mpi": (OURS, {"FI_PROVIDER": "net"})},
}
COLLECTIVE_LAUNCHERS = {**LAUNCHERS, "8 ranks on one host": on_one_host(CROWDED_MPIRUN)}

OSC_ON_ONE_HOST = {
    **{f"osc/{osc}": ([*MPIRUN, *OB1, "self,vader", "--mca", "osc", osc], {}) for osc in ("sm", "rdma", "pt2pt")},
    "osc/ucx": ([*MPIRUN, *UCX, "--mca", "osc", "ucx"], {}), "btl_mpi": (OURS, {})}
# osc/rdma needs a BTL with atomics. btl/tcp has none, and btl/ofi fails or hangs in them over TCP.
OSC_ON_TWO_HOSTS = {
    "osc/pt2pt": ([*APART_MPIRUN, *"--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include wire --mca osc pt2pt".split(), *PIN], {}),
    "osc/ucx": ([*APART_MPIRUN, *UCX, *"--mca osc ucx -x UCX_TLS=tcp,self -x UCX_NET_DEVICES=wire".split(), *PIN], {}),
    "btl_mpi": ([*APART_MPIRUN, *PIN, BTL_MPI], {})}
# How the window is made: link: contestants. osc/sm serves no created window.
ONE_SIDED_LAUNCHERS = {
    "allocate": {"two hosts": OSC_ON_TWO_HOSTS, "one host, allocated": OSC_ON_ONE_HOST},
    "create": {"one host, created": {name: launcher for name, launcher in OSC_ON_ONE_HOST.items() if name != "osc/sm"}}}
# NWChem allocates its windows, so on one host it would use shared memory whatever the link.
NWCHEM_LAUNCHERS = {"one host": OSC_ON_ONE_HOST, "two hosts": OSC_ON_TWO_HOSTS}
NWCHEM = shutil.which("nwchem.openmpi")
AMMONIA_ENERGY = -56.29002

MESSAGE_UNITS = {"latency_8B": "us", "isend_rate_8B": "M/s", "send_rate_8B": "M/s", "allreduce_8B": "us",
                 "exchange_4KiB": "us", "exchange_64KiB": "us"}
HALO_UNITS = dict.fromkeys(("halo_4KiB", "halo_64KiB", "halo_256KiB", "halo_1MiB", "stream_1MiB", "column_32KiB", "rows_512KiB"), "us")
COLLECTIVE_UNITS = dict.fromkeys((
    "barrier", *(f"{call}_{size}" for call in ("allreduce", "bcast", "allgather") for size in ("8B", "16KiB", "1MiB")),
    *(f"alltoall_{size}" for size in ("8B", "1KiB", "16KiB", "1MiB")), "iallreduce_4MiB_wait"), "us")
ONE_SIDED_UNITS = dict.fromkeys(("put_8B", "get_8B", "accumulate_8B", "fetch_add_8B", "fetch_add_8B_flushed",
                                 "accumulate_1MiB_flushed"), "us")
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


def one_sided(window, launch, programs):
    return figures_in(launch(programs / "one_sided", window))


def overlap(launch, programs):
    return figures_in(launch(programs / "overlap"))


def blocked(launch, programs):
    return figures_in(launch(programs / "blocked"))


def random_access(launch):
    Path("hpccinf.txt").write_text(re.sub(r"^2( +Qs)", r"1\1", HPCC_INPUT.read_text(), flags=re.M))
    launch("hpcc")
    output = "".join(path.read_text() for path in Path().glob("hpccoutf.txt"))
    found = re.search(r"^Success=1$.*^MPIRandomAccess_GUPs=(\S+)", output, re.M | re.S)
    return {"MPIRandomAccess": float(found[1]) * 1e3} if found else {}


def lammps(launch):
    output = launch("lmp", "-log", "none", "-in", PROBES / "liquid.lammps")
    found = re.search(r"Loop time of (\S+) on 2 procs for (\d+) steps", output)
    return {"LAMMPS": float(found[1]) / int(found[2]) * 1e6} if found else {}


def nwchem(launch, _):
    output = launch(NWCHEM, PROBES / "ammonia.nw")
    found = re.search(r"CCSD total energy.*= +(\S+)[\s\S]*Total times.*wall: +(\S+)s", output)
    return {"NWChem": float(found[2])} if found and abs(float(found[1]) - AMMONIA_ENERGY) < 1e-4 else {}


def whole_programs(launch, programs):
    return {**random_access(launch), **figures_in(launch(programs / "wavefront")), **lammps(launch)}
