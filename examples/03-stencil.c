/* Heat spreads over a plate that is cut into one strip of rows for each rank. After each step a rank puts its edge rows
 * into its neighbours' halos, with a signal. Run it alone, or as `mpirun -n 4 ./03-stencil`. */
#include <btl/collective.h>
#include <btl/window.h>
#include <stdlib.h>

enum { ROWS = 16, COLUMNS = 64, STEPS = 200 };
enum side { ABOVE, BELOW };

typedef double row[COLUMNS];

/* Each rank has one of these at the same place in the window. */
struct strip {
    /* Steps read one grid and write the other, so a neighbour that is a step ahead overwrites nothing in use. */
    row grids[2][1 + ROWS + 1]; /* a halo, our rows, a halo */
    uint64_t halo_step[2];      /* for each side, the latest step whose halo has arrived */
};

static void must(int status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

/* Sets the starting heat: some hot spots, on a plate whose rim stays cold. */
static void heat(row *grid, int rows, int first_row, int all_rows)
{
    for (int y = 0; y < rows + 2; y++)
        for (int x = 1; x < COLUMNS - 1; x++)
            grid[y][x] = first_row + y > 0 && first_row + y <= all_rows && (first_row + y + x) % 7 == 0 ? 100 : 0;
}

static void relax(row *to, row *from, int rows)
{
    for (int y = 1; y <= rows; y++)
        for (int x = 1; x < COLUMNS - 1; x++)
            to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
}

static void exchange_halos(const struct btl_job_info *job, btl_window *window, struct strip *strip, uint64_t step)
{
    row *grid = strip->grids[step % 2];
    int above = job->rank - 1, below = job->rank + 1;
    /* BTL_AT names a place in another rank by our own address of it. */
    if (above >= 0)
        must(btl_window_put_signal(job->context, window, above, BTL_AT(grid[ROWS + 1]), grid[1], sizeof(row),
                                   BTL_AT(&strip->halo_step[BELOW]), BTL_SWAP, step, BTL_BLOCKING));
    if (below < job->ranks)
        must(btl_window_put_signal(job->context, window, below, BTL_AT(grid[0]), grid[ROWS], sizeof(row),
                                   BTL_AT(&strip->halo_step[ABOVE]), BTL_SWAP, step, BTL_BLOCKING));
    if (above >= 0)
        must(btl_window_wait_until(job->context, window, &strip->halo_step[ABOVE], BTL_UINT64, BTL_GE, &step, -1));
    if (below < job->ranks)
        must(btl_window_wait_until(job->context, window, &strip->halo_step[BELOW], BTL_UINT64, BTL_GE, &step, -1));
}

/* Works out the whole plate alone, and counts the cells in which our strip differs. */
static int count_wrong(const struct btl_job_info *job, row *ours)
{
    int rows = ROWS * job->ranks, wrong = 0;
    row *plates[2] = {calloc((size_t)rows + 2, sizeof(row)), calloc((size_t)rows + 2, sizeof(row))};
    if (!plates[0] || !plates[1])
        abort();
    heat(plates[0], rows, 0, rows);
    for (int step = 1; step <= STEPS; step++)
        relax(plates[step % 2], plates[(step - 1) % 2], rows);
    for (int y = 1; y <= ROWS; y++)
        for (int x = 0; x < COLUMNS; x++)
            wrong += ours[y][x] != plates[STEPS % 2][ROWS * job->rank + y][x];
    free(plates[0]);
    free(plates[1]);
    return wrong;
}

int main(void)
{
    btl_job *handle;
    btl_window *window;
    struct btl_job_info job = {.size = sizeof job};
    must(btl_job_join(NULL, &handle));
    must(btl_job_describe(handle, &job));

    /* With no base the library allocates the segment, and ranks on one host then reach it by plain stores. */
    struct btl_segment segment = {.size = sizeof(struct strip)};
    must(btl_window_create(job.team, &segment, 1, &window));
    struct strip *strip = segment.base;
    heat(strip->grids[0], ROWS, ROWS * job.rank, ROWS * job.ranks);
    for (uint64_t step = 1; step <= STEPS; step++) {
        relax(strip->grids[step % 2], strip->grids[(step - 1) % 2], ROWS);
        exchange_halos(&job, window, strip, step);
    }

    int wrong = count_wrong(&job, strip->grids[STEPS % 2]);
    must(btl_allreduce(job.team, &wrong, &wrong, 1, BTL_INT32, BTL_ADD, NULL));
    if (job.rank == 0)
        printf("%d ranks, %d steps, %d wrong cells\n", job.ranks, STEPS, wrong);
    must(btl_window_destroy(window));
    must(btl_job_leave(handle));
    return wrong != 0;
}
