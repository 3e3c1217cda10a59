"""Checks what a release's programs have compiled in: symbols and their versions, prototypes and constants."""
import hashlib
import re
from pathlib import Path

from commands import compile_c, require, run
from history import LIBRARIES, TOP, header_options, preprocess_headers

# What the headers give besides plain constants. The structs of libbtlofi are left to `make abi`.
EXPRESSIONS = {"btlofi": ["BTL_AT(0)"],
               "btlshmem": ["sizeof(shmem_team_config_t)", "offsetof(shmem_team_config_t, num_contexts)"]}


def check_baseline(tree):
    """`make abi` is only as good as its baseline, and as the list of the structs that it passes over."""
    path = f"tests/abi/{tree.release.version}.xml"
    require(hashlib.sha256((TOP / path).read_bytes()).hexdigest() == tree.release.baseline_digest,
            f"{path} is not the released one. Restore it from git.")
    opaque = re.search(r"name_regexp = (.*)", (TOP / "tests/abi/opaque.abignore").read_text())[1]
    public = re.findall(r"struct (btl_\w+) {", preprocess_headers(tree.root, "btlofi"))
    hidden = [name for name in public if re.match(opaque, name)]
    require(not hidden, f"tests/abi/opaque.abignore hides the public structs {hidden}")


def versioned_symbols(path):
    return set(re.findall(r" [^A] (\w+)@@?(\S+)$", run("nm", "-D", "--defined-only", path), re.M))


def check_symbols(tree, library):
    released = versioned_symbols(tree.stub_folder() / f"lib{library}.so")
    require(len(released) == len(tree.declarations(library)), "the release's symbols could not be read")
    versions = {version for _, version in released}
    today = {symbol for symbol in versioned_symbols(tree.build / f"lib/lib{library}.so.1") if symbol[1] in versions}
    require(today == released, f"lib{library} has lost {sorted(released - today)} and gained {sorted(today - released)}"
                               f" in released versions. New calls go into a new block of {LIBRARIES[library][0]}.")


def compile_with_headers(root, library, text, *arguments):
    Path("probe.c").write_text(text)
    compile_c(*header_options(root, library), "-DBTLSHMEM_NO_GENERICS", "probe.c", *arguments)


def check_prototypes(tree, library):
    """The compiler refuses to declare a call again with another type, or to name one that it has not seen."""
    calls = tree.declarations(library)
    uses = "".join(f"typedef __typeof__({name}) *type_of_{name};\n" for name in calls)
    compile_with_headers(TOP, library, uses + ";\n".join(calls.values()) + ";\n", "-fsyntax-only", "-w")


def check_constants(tree, library):
    """Most constants appear in no signature, so abidiff does not see them."""
    names = re.findall(r"^#define (_?(?:BTL|SHMEM)_\w+) \S", preprocess_headers(tree.root, library, "-dM"), re.M)
    names += re.findall(r"[{,]\s*(BTL_\w+)", preprocess_headers(tree.root, library))
    names = [name for name in names if not re.search("VERSION|VENDOR|^BTL_API$", name)] + EXPRESSIONS[library]
    lines = "".join(f'printf("{name} = %lld\\n", (long long)({name}));\n' for name in names)

    def values(root):
        compile_with_headers(root, library, f"#include <stdio.h>\nint main(void) {{\n{lines}}}\n", "-o", "probe")
        return set(run("./probe").splitlines())

    changed = values(tree.root) - values(TOP)
    require(not changed, f"these no longer hold: {sorted(changed)}")


def checks(tree):
    yield "ABI baseline", check_baseline
    for library in tree.libraries:
        yield f"symbols of lib{library}", check_symbols, library
        yield f"prototypes of lib{library}", check_prototypes, library
        yield f"constants of lib{library}", check_constants, library
