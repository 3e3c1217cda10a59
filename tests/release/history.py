"""A release's tree out of git history, and its programs, built to run on this tree's libraries."""
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from commands import compile_c, require, run

TOP = Path(__file__).resolve().parents[2]

# Each library's version script, and the folder of its headers.
LIBRARIES = {"btlofi": ("src/btlofi.map", "include"), "btlshmem": ("shmem/btlshmem.map", "shmem/include")}


def header_options(root, library):
    """Returns the compiler's options that include all the public headers of a library under `root`."""
    folder = root / LIBRARIES[library][1]
    names = ["shmem.h", "pshmem.h"] if library == "btlshmem" else sorted(folder.glob("btl/*.h"))
    return [f"-I{folder}", *(f"-include{name}" for name in names)]


def preprocess_headers(root, library, *options):
    return compile_c(*header_options(root, library), "-E", "-P", *options, "-xc", os.devnull)


class Tree:
    def __init__(self, release, build):
        self.release, self.build, self.root = release, build, Path(release.version).resolve()
        archive = subprocess.run(["git", "-C", TOP, "archive", release.commit], capture_output=True)
        if archive.returncode:
            sys.exit(f"The released commit {release.commit[:7]} is not in this tree's git history. The check needs a "
                     f"full clone; in a shallow one, run git fetch --unshallow.\n{archive.stderr.decode().strip()}")
        self.root.mkdir()
        subprocess.run(["tar", "-x", "-C", self.root], input=archive.stdout, check=True)
        self.libraries = [name for name, (script, _) in LIBRARIES.items() if (self.root / script).exists()]

    def read(self, path):
        return (self.root / path).read_text()

    @cache
    def declarations(self, library):
        """Returns {name: declaration} of the library's calls."""
        text = re.sub(r"^#pragma.*", "", preprocess_headers(self.root, library), flags=re.M)
        found = {}
        for statement in text.split(";"):
            bare = re.sub(r"__attribute__ *(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))", "", statement).strip()
            call = re.match(r"[\w\s*]+[\s*](btl_\w+|p?(?:shmem_\w+|sh[a-z]+|start_pes|_my_pe|_num_pes)) *\(", bare)
            if call and not bare.startswith("typedef"):
                found[call[1]] = bare
        require(found, f"the calls of lib{library} could not be read")
        return found

    @cache
    def stub_folder(self):
        """Returns a folder to link and run programs with. Its libNAME.so is a library of empty functions with the
        release's names and symbol versions, so a program asks the loader for just what one linked against the release
        asks for. Its libNAME.so.1, which the loader takes, is this tree's."""
        folder = self.root / "stubs"
        folder.mkdir()
        for library in self.libraries:
            soname, source = f"lib{library}.so.1", folder / f"{library}.c"
            source.write_text("".join(f"void {name}(void) {{}}\n" for name in self.declarations(library)))
            compile_c("-shared", "-fPIC", f"-Wl,-soname,{soname},--version-script={self.root / LIBRARIES[library][0]}",
                      source, "-o", folder / f"lib{library}.so")
            (folder / soname).symlink_to(self.build / "lib" / soname)
        return folder

    @cache
    def program(self, name):
        """Builds one of the release's tools or examples against the release's headers."""
        if name.startswith("btl_"):
            sources = [*self.root.glob(f"tools/{name[4:]}/*.c"), *self.common_objects(),
                       *run("pkg-config", "--cflags", "--libs", "hwloc").split()]
        else:
            sources = [self.root / f"examples/{name}.c"]
        stubs, program = self.stub_folder(), self.root / name
        compile_c(f"-I{self.root}/include", f"-I{self.root}/tools", *sources, f"-L{stubs}", "-Wl,--no-as-needed",
                  "-lbtlofi", f"-Wl,-rpath,{stubs},-z,now", "-o", program)
        require(f"libbtlofi.so.1 => {stubs}/" in run("ldd", program), f"{name} would not load this tree's library")
        return program

    @cache
    def common_objects(self):
        for source in self.root.glob("tools/common/*.c"):
            compile_c(f"-I{self.root}/include", f"-I{self.root}/tools", *run("pkg-config", "--cflags", "hwloc").split(),
                      "-c", source, "-o", source.with_suffix(".o"))
        return list(self.root.glob("tools/common/*.o"))

    @cache
    def oshcc(self):
        """Returns the release's btl_oshcc, with the release's headers."""
        wrapper, text = self.root / "btl_oshcc", self.read("packaging/btl_oshcc.in")
        for word, value in {"NAME": "btl_oshcc", "LANGUAGE": "C", "COMPILER": "cc", "VARIABLE": "SHMEM_CC",
                            "INCLUDEDIR": "shmem/include", "LIBDIR": self.stub_folder().name}.items():
            text = text.replace(f"@{word}@", value)
        wrapper.write_text(text)
        wrapper.chmod(0o755)
        return wrapper

    @cache
    def mpi_program(self):
        program = self.root / "mpi-cases"
        compile_c(*self.root.glob("tests/mpi/*.c"), "-o", program, compiler=os.environ.get("MPICC", "mpicc.openmpi"))
        return program
