/* Whether an MPI library in this process may need the launcher after we have finished with it. */
#pragma once
#include <dlfcn.h>

enum mpi_presence { MPI_IS_ABSENT, MPI_MAY_START, MPI_HAS_STARTED };

static inline enum mpi_presence mpi_find(void)
{
    int (*initialized)(int *flag), has_started = 0;
    *(void **)&initialized = dlsym(RTLD_DEFAULT, "MPI_Initialized");
    if (!initialized)
        return MPI_IS_ABSENT;
    initialized(&has_started);
    return has_started ? MPI_HAS_STARTED : MPI_MAY_START;
}
