"""Checks that a release's parameters and their values are still taken, by the library and as MCA parameters.

One that is gone passes only if an upgrade table of CHANGELOG.md says so. A row excuses a parameter if its first cell
has `NAME` and its second says to remove it. It excuses a value if it has both `NAME` and `VALUE`."""
import re

from commands import json_rows, require, run
from history import TOP
from releases import PLUGIN_OMITS, up_to

# Values for each kind of parameter in a release's table. Numbers also get the two ends of their range.
SWITCH = ["on", "off", "yes", "no", "true", "false", "1", "0", " On "]
TIME = ["5s", "0.5", "20 ms", "1000us", "1min"]
SAMPLES = {"TEXT": ["word", "x" * 255], "SIZE": [], "AUTO_SIZE": ["auto"], "COUNT": ["all"], "SWITCH": SWITCH,
           "TIME": TIME, "AUTO_TIME": ["auto", *TIME], "TRISTATE": ["auto", *SWITCH], "PORTS": ["any", "40000-40099"],
           "LEVEL": ["off", "error", "warn", "info", "debug"], "ATOMICS": ["auto", "native", "cpu"],
           "DELIVERY": ["auto", "trust", "read"]}
SIZE_SPELLINGS = {"64k": 64 << 10, "64 KiB": 64 << 10, "1m": 1 << 20, "1g": 1 << 30, "1t": 1 << 40}
HOW_TO_EXCUSE = "If that is meant, give each a row in CHANGELOG.md's upgrade table: | set `NAME` | Remove it. |"


def upgrade_rows(release):
    """Returns the (case, step) rows of the tables for upgrading from this release or a later one."""
    def number(version):
        return [int(part) for part in version.split(".")]

    tables = re.findall(r"^\| To upgrade from (\d+\.\d+).*\n((?:\|.*\n)+)", (TOP / "CHANGELOG.md").read_text(), re.M)
    return [row.split("|")[1:3] for version, rows in tables if number(version) >= number(release.version)
            for row in rows.splitlines()]


def quoted_words(text):
    """Of `NAME=VALUE` it gives only the name, since that form advises a value that still works."""
    return set(re.findall(r"`([^`=]*)[^`]*`", text))


def is_withdrawn(release, name):
    return any(name in quoted_words(case) and "remove" in step.lower() for case, step in upgrade_rows(release))


def released_parameters(tree):
    """Returns {name: values} from the release's table, less what is excused. The first value is the default."""
    table = tree.read("src/base/params.h")

    def number(text):
        defined = re.search(rf"^#define {re.escape(text)} (.*)", table, re.M)
        base, shift, less = re.fullmatch(r"\(?(\d+)(?:ULL)?(?: << (\d+))?(\) - 1)?",
                                         defined[1] if defined else text).groups()
        return (int(base) << int(shift or 0)) - bool(less)

    parameters = {}
    rows = [quoted_words(case + step) for case, step in upgrade_rows(tree.release)]
    for name, kind, least, most, default in re.findall(r'^ +X\((\w+), (\w+), (.+?), (.+?), "(.*?)",', table, re.M):
        values = [default, *SAMPLES[kind]]
        if kind.endswith(("SIZE", "COUNT")):
            least, most = number(least), number(most)
            values += [str(least), str(most), *(text for text, size in SIZE_SPELLINGS.items() if least <= size <= most)]
        if not is_withdrawn(tree.release, name):
            parameters[name] = [value for value in values if not any({name, value} <= row for row in rows)]
    require(parameters, "the release's table of parameters could not be read")
    return parameters


def check_parameters(tree):
    parameters = released_parameters(tree)
    # Each turn sets every parameter at once. btl_info fails on a bad value, and lists only the names that it knows.
    for turn in range(max(map(len, parameters.values()))):
        variables = {f"BTL_{name.upper()}": values[turn % len(values)] for name, values in parameters.items() if values}
        rows = json_rows(run(tree.program("btl_info"), "--params", "--json", **variables))
        missing = parameters.keys() - {row.get("name") for row in rows}
        require(not missing, f"the library no longer knows {sorted(missing)}. {HOW_TO_EXCUSE}")
    # Values that are each in range may still be refused together, so a module must also open with the old defaults.
    defaults = {f"BTL_{name.upper()}": values[0] for name, values in parameters.items()
                if values and name != "interface"}
    run(tree.program("01-hello"), **defaults)


def check_mca_parameters(tree):
    listing = run("btl_mpi", "ompi_info", "--all", "--parsable")
    offered = released_parameters(tree).keys() - PLUGIN_OMITS
    wanted = set()
    for release in up_to(tree.release):
        wanted |= release.mca_parameters | {prefix + name for prefix in release.mca_prefixes for name in offered}
    missing = [name for name in wanted - set(re.findall(r":param:(\w+):help:", listing))
               if not is_withdrawn(tree.release, name) and not is_withdrawn(tree.release, name.split("_", 2)[2])]
    require(not missing, f"the plugin no longer has the MCA parameters {sorted(missing)}. {HOW_TO_EXCUSE}")


def checks(_tree):
    yield "parameters", check_parameters
    yield "MCA parameters", check_mca_parameters
