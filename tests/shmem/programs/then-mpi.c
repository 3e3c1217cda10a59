/* usage: then-mpi LIBRARY after|around|never     When MPI runs, in relation to OpenSHMEM.
 * The library is loaded by name, so that one program serves Open MPI and MPICH, and needs the headers of neither. */
#include <dlfcn.h>
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { MPICH_WORLD = 0x44000000 };

static int world_size(void *mpi)
{
    int size = 0;
    void *world = dlsym(mpi, "ompi_mpi_comm_world"), *function = dlsym(mpi, "MPI_Comm_size");
    if (world)
        ((int (*)(void *, int *))function)(world, &size);
    else
        ((int (*)(int, int *))function)(MPICH_WORLD, &size);
    return size;
}

int main(int argc, char **argv)
{
    void *mpi = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!mpi)
        return 2;
    int (*init)(int *, char ***) = (int (*)(int *, char ***))dlsym(mpi, "MPI_Init");
    int (*finalize)(void) = (int (*)(void))dlsym(mpi, "MPI_Finalize");
    if (strcmp(argv[2], "around") == 0 && init(NULL, NULL) != 0)
        return 1;
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    shmem_finalize();
    if (strcmp(argv[2], "after") == 0 && init(NULL, NULL) != 0)
        return 1;
    if (strcmp(argv[2], "never") != 0 && (world_size(mpi) != pes || finalize() != 0))
        return 1;
    if (me == 0)
        printf("%d PEs have finished\n", pes);
    return 0;
}
