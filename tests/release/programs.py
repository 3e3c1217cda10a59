"""Runs a release's examples, tools and documented command lines on this tree's build."""
import re
import shlex

from commands import compile_c, free_address, json_rows, link_variables, require, run, run_together, tcp_provider
from history import TOP
from releases import QUICK, up_to

# These only fit Open MPI to a small machine with loopback alone.
MPI_VARIABLES = dict(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_oob_tcp_if_include="lo",
                     OMPI_MCA_rmaps_base_oversubscribe="1", OMPI_MCA_mpi_yield_when_idle="1")


def documented_line(source, tool, **replacements):
    """Returns the words of the command line for `tool` in an example's opening comment, or None."""
    line = re.search(rf"^ \* +({tool} .*?)(?: \[\w+\])?(?: \*/)?$", source.read_text(), re.M)
    return line and [replacements.get(word, word) for word in line[1].split()]


def check_example(tree, source, link):
    program, variables = tree.program(source.stem), link_variables(link)
    if line := documented_line(source, "btl_run", **{f"./{source.stem}": program}):
        run(*line, **variables)
    elif "btl_job_join" in source.read_text():
        variables.update(BTL_ROOT=free_address(), BTL_SIZE="2", BTL_JOB_KEY="release")
        run_together(*(([program], {**variables, "BTL_RANK": rank}) for rank in "01"))
    else:
        run(program, **variables)


def check_sources(tree):
    """The release's examples also compile against this tree's headers."""
    compile_c(f"-I{TOP}/include", "-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types",
              "-fsyntax-only", *tree.root.glob("examples/*.c"))


def check_shmem_example(tree, source):
    """It is built by its own lines: as the release built it, and again by this tree's btl_oshcc."""
    for wrapper, links in ((tree.oshcc(), ["local", "tcp"]), ("btl_oshcc", ["local"])):
        run(*documented_line(source, "btl_oshcc", **{"btl_oshcc": wrapper, source.name: source}))
        for link in links:
            run(*documented_line(source, "btl_run"), **link_variables(link))


def check_shmem_program(tree, sources, *arguments):
    """The release's own tests call what its examples do not, the deprecated and the profiling names too."""
    run(tree.oshcc(), "-D_GNU_SOURCE", *tree.root.glob(f"tests/shmem/{sources}"), "-Wl,-z,now", "-o", "shmem-program")
    run(tree.program("btl_run"), "-n", "2", "./shmem-program", *arguments)


def check_client(tree, link):
    variables = link_variables(link)
    # btl_pingpong names the link that it took, which shows that the variables select the intended one.
    [row] = json_rows(run(tree.program("btl_pingpong"), "--size", "8", *QUICK.split(), **variables))
    require(row["link"] == ("local" if link == "local" else "fabric"), f"the traffic took the {row['link']} link")
    run(tree.program("btl_check"), "--seconds", "1", **variables)


def json_type(value):
    return "number" if type(value) in (int, float) else type(value).__name__


def json_shapes(text):
    """Returns the distinct shapes of the rows. A shape is a set of (field, type), with a list's elements as field[]."""
    return {frozenset({(field, json_type(value)) for field, value in row.items()} |
                      {(f"{field}[]", json_type(element))
                       for field, value in row.items() if isinstance(value, list) for element in value})
            for row in json_rows(text)}


def check_tool(tree, name, lines):
    """This tree's tool must accept each command line, and print the JSON fields that the released tool prints."""
    stray = {"BTL_NO_SUCH_PARAMETER": "1"}  # makes btl_info print its unknown_variable row too
    for line in lines:
        arguments = line.format(tcp=tcp_provider()).split()
        output = run(name, *arguments, **stray)
        if "--json" not in arguments:
            continue
        expected, printed = json_shapes(run(tree.program(name), *arguments, **stray)), json_shapes(output)
        require(expected, f"the released {name} {line} printed nothing")
        for shape in expected:
            missing = min((shape - other for other in printed), key=len, default=shape)
            require(not missing, f"{name} {' '.join(arguments)} no longer prints {sorted(missing)}")


def check_listen_and_connect(_tree):
    tool, address = "btl_pingpong", free_address()
    run_together(([tool, "--connect", address, "--size", "8", *QUICK.split()], {}), ([tool, "--listen", address], {}))


def documented_mpirun_lines(tree):
    blocks = re.findall(r"```sh\n(.*?)```", tree.read("docs/open-mpi.md"), re.S)
    return re.findall(r"^mpirun.*", "".join(blocks).replace("\\\n", ""), re.M)


def check_mpirun_line(tree, line, *options):
    """The counters show that the plugin has carried the program. A line that asks for them gets no help."""
    command = re.sub(r"PROGRAM|\./app", f"{tree.mpi_program()} packing windows", line.split("#")[0])
    command = re.sub(r"^\S+", shlex.join(["mpirun.openmpi", *options]), command)
    counters = {} if "--counters" in line else {"OMPI_MCA_btl_btlofi_counters": "1"}
    output = run("sh", "-c", f"exec {command} 2>&1", **MPI_VARIABLES, **counters)
    ranks = int(re.search(r"-np (\d+)", line)[1])
    require(len(re.findall(r"btlofi counters:.* messages_sent=[1-9].* puts=[1-9]", output)) == ranks,
            f"the plugin did not carry every rank's messages and puts\n{output}")
    return output


def check_mca_values(tree):
    """The release's btl_mpi runs with the values that its page names, and they take effect."""
    settings = {"pml_btlofi_verbose": "10", "pml_btlofi_pack_delay": "0", "pml_btlofi_memory_watch": "hooks",
                "pml_btlofi_priority": "21", "btl_btlofi_exclusivity": "65536", "btl_btlofi_interface": "lo",
                "pml_btlofi_provider": tcp_provider()}
    output = check_mpirun_line(tree, f"mpirun -np 2 {tree.program('btl_mpi')} ./app",
                               *(word for setting in settings.items() for word in ("--mca", *setting)))
    require(f"using provider {tcp_provider()} on lo" in output, f"the settings had no effect\n{output}")


def checks(tree):
    yield "examples' sources", check_sources
    for link in ("local", "tcp"):
        for source in sorted(tree.root.glob("examples/*.c")):
            yield f"example {source.stem} on {link}", check_example, source, link
        yield f"released btl_check on {link}", check_client, link
    if "btlshmem" in tree.libraries:
        for source in sorted(tree.root.glob("examples/shmem/*.c")):
            yield f"OpenSHMEM example {source.stem}", check_shmem_example, source
        yield "OpenSHMEM program in the old style", check_shmem_program, "programs/old.c"
        yield "OpenSHMEM profiler", check_shmem_program, "programs/profiled.c"
        yield "OpenSHMEM calls", check_shmem_program, "cases/*.c", "!(fatal*|threads*|progress*|setup*)"
    for name in {name: None for release in up_to(tree.release) for name in release.command_lines}:
        # An earlier release's lines run again only where this one may print more fields.
        lines = [line for release in up_to(tree.release) for line in release.command_lines.get(name, [])
                 if release == tree.release or "--json" in line]
        if lines:
            yield f"flags and JSON of {name}", check_tool, name, lines
    yield "flags --listen and --connect", check_listen_and_connect
    for number, line in enumerate(documented_mpirun_lines(tree), 1):
        yield f"mpirun line {number}", check_mpirun_line, line
    if (tree.root / "tools/mpi").exists():
        yield "MCA values under btl_mpi", check_mca_values
