/* FFTW's MPI transform of a cube, forward and back. Prints the time of such a pair.
 * usage: transform PAIRS */
#include <fftw3-mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32, PLANE = SIDE * SIDE, POINTS = SIDE * PLANE };

static fftw_complex *slab, *spectrum;
static ptrdiff_t planes, first_plane;

static double value_at(ptrdiff_t index)
{
    return (double)((first_plane * PLANE + index) % 101);
}

static fftw_plan plan(fftw_complex *from, fftw_complex *to, int direction)
{
    return fftw_mpi_plan_dft_3d(SIDE, SIDE, SIDE, from, to, MPI_COMM_WORLD, direction, FFTW_ESTIMATE);
}

/* FFTW does not normalise. */
static void there_and_back(fftw_plan forward, fftw_plan backward)
{
    fftw_execute(forward);
    fftw_execute(backward);
    for (ptrdiff_t i = 0; i < planes * PLANE; i++) {
        slab[i][0] /= POINTS;
        slab[i][1] /= POINTS;
    }
}

int main(int argc, char **argv)
{
    long pairs = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    int rank;
    if (pairs <= 0) {
        fputs("usage: transform PAIRS\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fftw_mpi_init();
    size_t room = (size_t)fftw_mpi_local_size_3d(SIDE, SIDE, SIDE, MPI_COMM_WORLD, &planes, &first_plane);
    if (!(slab = fftw_alloc_complex(room)) || !(spectrum = fftw_alloc_complex(room)))
        abort();
    fftw_plan forward = plan(slab, spectrum, FFTW_FORWARD), backward = plan(spectrum, slab, FFTW_BACKWARD);
    for (ptrdiff_t i = 0; i < planes * PLANE; i++) {
        slab[i][0] = value_at(i);
        slab[i][1] = 0;
    }

    there_and_back(forward, backward);
    double start = MPI_Wtime();
    for (long pair = 0; pair < pairs; pair++)
        there_and_back(forward, backward);
    double seconds = MPI_Wtime() - start;

    for (ptrdiff_t i = 0; i < planes * PLANE; i++)
        if (!(hypot(slab[i][0] - value_at(i), slab[i][1]) < 1e-6))
            MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("transform %g us\n", seconds / (double)pairs * 1e6);
    return MPI_Finalize();
}
