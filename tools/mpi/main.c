/* btl_mpi: runs an Open MPI program on our components. */
#include "common/text.h"
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "usage: btl_mpi [--counters] [--stall-report TIME] PROGRAM [ARG...]\n"
    "\n"
    "Runs a program of Open MPI 4.1 or 5.0 on libbtlofi. Start it under the launcher:\n"
    "mpirun -np 4 btl_mpi ./app, or srun btl_mpi ./app.\n"
    "\n"
    "  --counters           have each rank print at the end what libbtlofi has carried\n"
    "  --stall-report TIME  have a rank that has waited so long, such as 30s, say for what\n"
    "  --version            print the version\n"
    "  --help               print this text\n"
    "\n"
    "It selects the PML, and the osc component and the BTL unless OMPI_MCA_osc or OMPI_MCA_btl\n"
    "is set. The common collectives are libbtlofi's too, unless coll_btlofi_priority is 0. The\n"
    "plugin takes its build for the program's Open MPI, or says that there is none. The exit status\n"
    "is the program's, or 126 or 127 if it could not be run.\n";

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

static const char library_name[] = "libbtlofi.so.1";

/* Loading the library would cost every rank's start, so the loader is asked only where it is not in our own prefix. */
static char *find_library(void)
{
    char *command = realpath("/proc/self/exe", NULL), *guess, *path = NULL;
    if (command && asprintf(&guess, "%s/../lib/%s", dirname(command), library_name) >= 0) {
        path = realpath(guess, NULL);
        free(guess);
    }
    free(command);
    if (path)
        return path;
    struct link_map *map;
    void *library = dlopen(library_name, RTLD_LAZY);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) < 0)
        errx(CANNOT_RUN, "%s", dlerror());
    return realpath(map->l_name, NULL);
}

/* The plugin lies beside the library, in the build tree and installed. */
static char *find_plugin_folder(void)
{
    char *path = find_library(), *plugin;
    if (!path || asprintf(&plugin, "%s/openmpi/mca_pml_btlofi.so", dirname(path)) < 0)
        err(CANNOT_RUN, "cannot find libbtlofi's folder");
    free(path);
    if (access(plugin, R_OK) < 0)
        errx(CANNOT_RUN, "there is no %s: the plugin is built only with Open MPI's developer headers", plugin);
    return dirname(plugin);
}

static bool read_section_header(int file, const ElfW(Ehdr) * elf, size_t index, ElfW(Shdr) * header)
{
    return index < elf->e_shnum &&
           pread(file, header, sizeof *header, (off_t)(elf->e_shoff + index * sizeof *header)) == sizeof *header;
}

/* MPICH and its kin would ignore our settings in silence. A script, or a program that is found by PATH, passes. */
static void refuse_other_mpi(const char *program)
{
    ElfW(Ehdr) elf;
    ElfW(Shdr) section, names;
    ElfW(Dyn) entry;
    int file = strchr(program, '/') ? open(program, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0 || read(file, &elf, sizeof elf) != sizeof elf || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    for (size_t i = 0; read_section_header(file, &elf, i, &section); i++) {
        if (section.sh_type != SHT_DYNAMIC || !read_section_header(file, &elf, section.sh_link, &names))
            continue;
        for (size_t at = 0;
             at < section.sh_size && pread(file, &entry, sizeof entry, (off_t)(section.sh_offset + at)) > 0;
             at += sizeof entry) {
            char name[32] = "";
            if (entry.d_tag == DT_NEEDED &&
                pread(file, name, sizeof name - 1, (off_t)(names.sh_offset + entry.d_un.d_val)) > 0 &&
                (strncmp(name, "libmpich", strlen("libmpich")) == 0 || strcmp(name, "libmpi.so.12") == 0))
                errx(CANNOT_RUN, "%s uses %s, which is not Open MPI", program, name);
        }
    }
}

/* Components are selected through each rank's environment, because some builds of mpirun overwrite the path. */
static void select_components(void)
{
    const char *variable = "OMPI_MCA_mca_base_component_path", *others = getenv(variable);
    char *folder = find_plugin_folder(), *path;
    if (asprintf(&path, "%s:%s", folder, others && *others ? others : "SYSTEM_DEFAULT:USER_DEFAULT") < 0)
        err(CANNOT_RUN, "cannot set %s", variable);
    setenv(variable, path, true);
    setenv("OMPI_MCA_pml", "btlofi", true);
    setenv("OMPI_MCA_osc", "btlofi", false);
    setenv("OMPI_MCA_btl", "self,btlofi", false);
    free(path);
    free(folder);
}

int main(int count, char **words)
{
    static const struct option options[] = {{"counters", no_argument, NULL, 'c'},
                                            {"stall-report", required_argument, NULL, 's'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    opterr = 0;
    for (int option; (option = getopt_long(count, words, "+h", options, NULL)) != -1;) {
        if (option == 'V')
            tool_show_version();
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == 'c')
            setenv("OMPI_MCA_pml_btlofi_counters", "1", true);
        else if (option == 's')
            setenv("OMPI_MCA_pml_btlofi_stall_report", optarg, true);
        else
            tool_refuse_option(words);
    }
    if (optind == count)
        tool_misuse("name a program");
    refuse_other_mpi(words[optind]);
    select_components();
    execvp(words[optind], words + optind);
    err(errno == ENOENT ? NOT_FOUND : CANNOT_RUN, "cannot run %s", words[optind]);
}
