"""The releases that this tree stays compatible with. To pin a new one, add its row and tests/abi/VERSION.xml.

All else that the checks expect is read from the released commit. A row repeats nothing of the rows before it."""
from typing import NamedTuple


class Release(NamedTuple):
    version: str
    commit: str
    baseline_digest: str  # SHA-256 of tests/abi/VERSION.xml
    command_lines: dict  # with the earlier rows', they use every flag and every choice of the release's tools
    mca_parameters: set  # the plugin's own
    mca_prefixes: list  # under each of these the plugin offers the library's parameters


QUICK = "--iterations 5 --check --json"

RELEASES = [
    Release("1.0", "a9d4032a7daf37876b20a6c81908c457c96870b7",
            "11f1027dcc0d1e16062f367d5e1d45cac0f7c73a7245562615f42b98af9396dc",
            {"btl_info": ["-h", "--help", "--params", "--params --json", "-p {tcp}",
                          "--provider {tcp} --json", "--json"],
             "btl_check": ["-h", "--help", "-p {tcp} -n 2 --seconds 0",
                           "--provider {tcp} --procs 2 --seconds 0.1 --seed 1 --threads 2"],
             "btl_pingpong": ["-h", "--help",
                              f"--op send --size 1:4k --window 4 --wait sleep -p {{tcp}} {QUICK}",
                              f"--op put --size 8 --memory window --wait poll {QUICK}",
                              f"--op get --size 8 --memory heap --threads 2 --provider {{tcp}} {QUICK}",
                              f"--op fadd {QUICK}", f"--op barrier {QUICK}", f"--op allreduce --size 8 {QUICK}"]},
            {f"btl_btlofi_{name}" for name in ("exclusivity", "priority", "verbose", "counters", "memory_watch")},
            ["btl_btlofi_"]),
    Release("1.1", "4a89efc584a37989f35f086d8548a24942e8674e",
            "e487dcfa70de5d539015e80047da47b045bd67d48bd0fe9aca8f8d1f485aa2c2",
            {"btl_check": ["--seconds 0 --report report.txt"],
             "btl_pingpong": [f"--op tag --size 8 {QUICK}"],
             "btl_run": ["-h", "--help", "-n 2 true", "-np 2 --no-bind true",
                         "--ranks 2 --keep-going printenv PMI_RANK PMI_SIZE"],
             "btl_mpi": ["--help", "--counters true"]},
            {f"pml_btlofi_{name}" for name in ("priority", "verbose", "counters", "memory_watch")},
            ["pml_btlofi_"]),
]

# The library's parameters that the plugin never offered.
PLUGIN_OMITS = {"root", "rank", "size", "job_key", "job_timeout", "cache_monitor", "progress_handlers"}


def up_to(release):
    return RELEASES[:RELEASES.index(release) + 1]
