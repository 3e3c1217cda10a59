/* A wavefront in MPI: each cell of a grid needs the cells above it and to its left. Each rank has a strip of columns,
 * and passes the last cell of every row to the next rank with MPI_Send. Prints the rows done in a second. */
#include <mpi.h>
#include <stdio.h>

enum { ROWS = 2000, COLUMNS = 100 };
static const double SECONDS = 0.5;

static int rank, ranks;

/* The grid's edges count up from `corner`, so every cell is the corner plus its row and column. Returns the last. */
static double sweep(double corner)
{
    double cells[COLUMNS + 1];
    for (int column = 0; column <= COLUMNS; column++)
        cells[column] = corner + rank * COLUMNS + column;
    for (int row = 1; row <= ROWS; row++) {
        double diagonal = cells[0];
        if (rank == 0)
            cells[0] = corner + row;
        else
            MPI_Recv(cells, 1, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int column = 1; column <= COLUMNS; column++) {
            double above = cells[column];
            cells[column] = cells[column - 1] + (above - diagonal);
            diagonal = above;
        }
        if (rank < ranks - 1)
            MPI_Send(&cells[COLUMNS], 1, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
    }
    return cells[COLUMNS];
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Barrier(MPI_COMM_WORLD);

    /* Each sweep starts from the last cell of the one before. The last rank also keeps the time. */
    enum { CORNER, ELAPSED };
    double state[2] = {0}, start = MPI_Wtime(), sweeps = 0;
    while (state[ELAPSED] < SECONDS) {
        state[CORNER] = sweep(state[CORNER]);
        state[ELAPSED] = MPI_Wtime() - start;
        MPI_Bcast(state, 2, MPI_DOUBLE, ranks - 1, MPI_COMM_WORLD);
        sweeps++;
    }
    if (state[CORNER] != sweeps * (ROWS + ranks * COLUMNS))
        MPI_Abort(MPI_COMM_WORLD, 1);
    if (rank == 0)
        printf("wavefront %.6g M/s\n", sweeps * ROWS / state[ELAPSED] / 1e6);
    return MPI_Finalize();
}
