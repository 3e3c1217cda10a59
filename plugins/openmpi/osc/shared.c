/* The memory of a shared window. MPI wants the ranks' parts end to end, and on any provider, so they are one segment of
 * Open MPI's and not regions that each rank allocates. */
#include "parts.h"

#include <opal/mca/shmem/base/base.h>

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Containers may share the folder and yet repeat process ids, so the name has the rank too. */
static int create_segment(opal_shmem_ds_t *segment, size_t size)
{
    static atomic_uint serial;
    char path[OPAL_PATH_MAX];
    snprintf(path, sizeof path, "%s/btlofi-window.%x.%u.%d.%u",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : opal_process_info.job_session_dir, OPAL_PROC_MY_NAME.jobid,
             OPAL_PROC_MY_NAME.vpid, (int)getpid(), serial++);
    return opal_shmem_segment_create(segment, path, size);
}

int shared_allocate(struct window *window, bool is_contiguous, void **base)
{
    ompi_communicator_t *comm = window->comm;
    size_t page = (size_t)getpagesize(), unit = is_contiguous ? 1 : page, total = 0;
    struct {
        int code;
        opal_shmem_ds_t segment;
    } made = {0};
    for (int rank = 0; rank < window->ranks; rank++)
        total += round_up(card_of(window, rank)->size, unit);
    if (window->rank == 0)
        made.code = create_segment(&made.segment, total + page);
    int code = comm->c_coll->coll_bcast(&made, sizeof made, MPI_BYTE, 0, comm, comm->c_coll->coll_bcast_module);
    if (code != OMPI_SUCCESS || made.code != OMPI_SUCCESS)
        return code != OMPI_SUCCESS ? code : MPI_ERR_NO_MEM;
    char *start = (window->segment = malloc(sizeof made.segment))
                      ? opal_shmem_segment_attach(memcpy(window->segment, &made.segment, sizeof made.segment))
                      : NULL;
    code = comm->c_coll->coll_barrier(comm, comm->c_coll->coll_barrier_module);
    if (window->rank == 0)
        opal_shmem_unlink(&made.segment);
    if (!start) {
        free(window->segment);
        window->segment = NULL;
        return MPI_ERR_NO_MEM;
    }
    start += -(uintptr_t)start % page;
    for (int rank = 0; rank < window->ranks; start += round_up(card_of(window, rank++)->size, unit))
        window->targets[rank].pointer = start;
    *base = window->targets[window->rank].pointer;
    return code;
}

void shared_free(struct window *window)
{
    if (window->segment)
        opal_shmem_segment_detach(window->segment);
    free(window->segment);
}

int shared_query(ompi_win_t *win, int rank, size_t *size, int *unit, void *base)
{
    const struct window *window = window_of(win);
    if (window->flavor != MPI_WIN_FLAVOR_SHARED)
        return MPI_ERR_RMA_FLAVOR;
    if (rank == MPI_PROC_NULL)
        for (rank = 0; rank < window->ranks - 1 && !window->targets[rank].size;)
            rank++;
    const struct target *target = &window->targets[rank];
    *size = target->size;
    *unit = (int)target->unit;
    memcpy(base, &(char *){target->size ? target->pointer : NULL}, sizeof(char *));
    return OMPI_SUCCESS;
}
