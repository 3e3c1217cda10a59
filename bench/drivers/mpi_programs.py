"""How bench/drivers/report starts MPI jobs, under btl_mpi and on stock Open MPI, and the probes that it runs so.

Each function takes `launch`, which runs a command as an MPI job and returns its output. The job starts in an empty
folder. A run that fails gives no figure.
"""
import re
from pathlib import Path

PROBES = Path(__file__).resolve().parents[1] / "probes"
MPI_TESTS = PROBES.parents[1] / "tests/mpi"
ANY_MPIRUN = "mpirun.openmpi --allow-run-as-root --mca oob_tcp_if_include lo".split()
MPIRUN = [*ANY_MPIRUN, *"-np 2 --bind-to core".split()]
CROWDED = "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1".split()
CROWDED_MPIRUN = ["taskset", "-c", "0,1", *ANY_MPIRUN, "-np", "8", *CROWDED]
OB1 = "--mca pml ob1 --mca btl_tcp_if_include lo --mca btl".split()
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self".split()
BTL_MPI = Path("build/bin/btl_mpi").resolve()
OURS = [*MPIRUN, BTL_MPI]
# Two network namespaces, joined by a NIC called wire, which UCX finds only in a fresh /sys.
TWO_HOSTS = [MPI_TESTS / "two-hosts", "sh", "-c", 'mount -t sysfs none /sys && HOSTS_HAVE_OWN_PIDS=yes exec "$@"', "sh"]
APART_MPIRUN = [*TWO_HOSTS, "mpirun.openmpi", "--mca", "plm_rsh_agent", MPI_TESTS / "pretend-ssh",
                *"--allow-run-as-root --leave-session-attached".split(),
                *"--mca oob_tcp_if_include wire --mca if_base_do_not_resolve 1 --mca rtc ^hwloc".split()]
# Each host has a core. Open MPI would give core 0 to both.
PIN = ["sh", "-c", 'exec taskset -c $((2 * OMPI_COMM_WORLD_RANK / OMPI_COMM_WORLD_SIZE)) "$@"', "sh"]


def on_one_host(mpirun):
    return {"ob1": ([*mpirun, *OB1, "self,vader", "--mca", "osc", "sm,rdma"], {}),
            "pml/ucx": ([*mpirun, *UCX, "--mca", "osc", "sm,ucx"], {}), "btl_mpi": ([*mpirun, BTL_MPI], {})}


def on_two_hosts(each):
    """osc/rdma needs a BTL with atomics: btl/tcp has none, and btl/ofi fails or hangs in them over TCP. UCX gets no System V
    memory, which would reach from one of these hosts to the other."""
    mpirun = [*APART_MPIRUN, "-np", str(2 * each), "--host", f"192.0.2.1:{each},192.0.2.2:{each}", *(CROWDED if each > 1 else [])]
    ob1 = "--mca pml ob1 --mca btl self,vader,tcp --mca btl_tcp_if_include wire --mca osc pt2pt".split()
    ucx = [*UCX, *f"--mca osc ucx -x UCX_TLS=tcp,self{',posix,cma' if each > 1 else ''} -x UCX_NET_DEVICES=wire".split()]
    return {"ob1": ([*mpirun, *ob1, *PIN], {}), "pml/ucx": ([*mpirun, *ucx, *PIN], {}), "btl_mpi": ([*mpirun, *PIN, BTL_MPI], {})}


# link: contestant: (launcher, environment). Ours is the last.
LAUNCHERS = {
    "one host": on_one_host(MPIRUN),
    "tcp": {"ob1": ([*MPIRUN, *OB1, "self,tcp"], {}), "pml/ucx": ([*MPIRUN, *UCX], {"UCX_TLS": "tcp,self"}),
            "btl_mpi": (OURS, {"FI_PROVIDER": "net"})},
}
COLLECTIVE_LAUNCHERS = {**LAUNCHERS, "8 ranks on one host": on_one_host(CROWDED_MPIRUN), "two hosts of four": on_two_hosts(4)}
# layout: (ranks, contestants)
PROGRAM_LAYOUTS = {"one host": (2, on_one_host(MPIRUN)), "two hosts of one": (2, on_two_hosts(1)),
                   "two hosts of four": (8, on_two_hosts(4))}

OSC_ON_ONE_HOST = {
    **{f"osc/{osc}": ([*MPIRUN, *OB1, "self,vader", "--mca", "osc", osc], {}) for osc in ("sm", "rdma", "pt2pt")},
    "osc/ucx": ([*MPIRUN, *UCX, "--mca", "osc", "ucx"], {}), "btl_mpi": (OURS, {})}
OSC_ON_TWO_HOSTS = dict(zip(("osc/pt2pt", "osc/ucx", "btl_mpi"), on_two_hosts(1).values()))
# How the window is made: link: contestants. osc/sm serves no created window.
ONE_SIDED_LAUNCHERS = {
    "allocate": {"two hosts": OSC_ON_TWO_HOSTS, "one host, allocated": OSC_ON_ONE_HOST},
    "create": {"one host, created": {name: launcher for name, launcher in OSC_ON_ONE_HOST.items() if name != "osc/sm"}}}

MESSAGE_UNITS = {"latency_8B": "us", "isend_rate_8B": "M/s", "send_rate_8B": "M/s", "allreduce_8B": "us",
                 "exchange_4KiB": "us", "exchange_64KiB": "us"}
HALO_UNITS = dict.fromkeys(("halo_4KiB", "halo_64KiB", "halo_256KiB", "halo_1MiB", "stream_1MiB", "column_32KiB", "rows_512KiB"), "us")
COLLECTIVE_UNITS = dict.fromkeys((
    "barrier", *(f"{call}_{size}" for call in ("allreduce", "bcast", "allgather") for size in ("8B", "16KiB", "1MiB")),
    *(f"alltoall_{size}" for size in ("8B", "1KiB", "16KiB", "1MiB")), "iallreduce_4MiB_wait"), "us")
ONE_SIDED_UNITS = dict.fromkeys(("put_8B", "get_8B", "accumulate_8B", "fetch_add_8B", "fetch_add_8B_flushed",
                                 "accumulate_1MiB_flushed"), "us")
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
