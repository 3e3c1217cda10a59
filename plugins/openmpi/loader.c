/* What Open MPI loads, as mca_btl_btlofi.so, and under the names of the other components.
 *
 * Open MPI does not check which version a component was built for. So this file depends on no version: it asks, and
 * then loads the build for that release series from its own folder. If there is none, all components step aside. */
#include "loader.h"

#include <dlfcn.h>
#include <mpi.h>
#include <opal/constants.h>
#include <stdio.h>

OPAL_DECLSPEC union component_room mca_btl_btlofi_component, mca_pml_btlofi_component, mca_coll_btlofi_component,
    mca_osc_btlofi_component;

static char refusal[1024];

static int step_aside(void)
{
    if (*refusal)
        fprintf(stderr, "btlofi: stepping aside: %s\n", refusal);
    *refusal = '\0';
    return OPAL_ERR_NOT_AVAILABLE;
}

#define STEPPING_ASIDE(framework, version)                                                   \
    ((mca_base_component_t){OPAL_MCA_BASE_VERSION_2_1_0(framework, version, 0, 0), "btlofi", \
                            .mca_register_component_params = step_aside})

/* Returns why there is no build that fits, or NULL. */
static const char *load_build(char version[static MPI_MAX_LIBRARY_VERSION_STRING])
{
    char name[64];
    /* An interpreter may have opened MPI privately. Versions 4 and 5 have the same soname. */
    int (*get_version)(char *, int *) =
        dlsym(dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD), "PMPI_Get_library_version");
    const char *number = get_version && get_version(version, &(int){0}) == MPI_SUCCESS ? strstr(version, " v") : NULL;
    const char *dot = number ? strchr(number, '.') : NULL;
    if (!dot)
        return "its version is unknown";
    snprintf(name, sizeof name, "btlofi-%ld.%ld.so", strtol(number + 2, NULL, 10), strtol(dot + 1, NULL, 10));
    void *build = dlopen(name, RTLD_NOW);
    fill_components_function *fill = build ? dlsym(build, "btlofi_fill_components") : NULL;
    return fill ? fill((struct components){&mca_btl_btlofi_component, &mca_pml_btlofi_component,
                                           &mca_coll_btlofi_component, &mca_osc_btlofi_component})
                : dlerror();
}

__attribute__((constructor)) static void load(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "this MPI";
    const char *reason = load_build(version);
    if (!reason)
        return;
    snprintf(refusal, sizeof refusal,
             "no build of the plugin fits %.*s (%s); build one with its MPICC or OPENMPI_SOURCE",
             (int)strcspn(version, ","), version, reason);
    mca_btl_btlofi_component.base = STEPPING_ASIDE("btl", 3);
    mca_pml_btlofi_component.base = STEPPING_ASIDE("pml", 2);
    mca_coll_btlofi_component.base = STEPPING_ASIDE("coll", 2);
    mca_osc_btlofi_component.base = STEPPING_ASIDE("osc", 3);
}
