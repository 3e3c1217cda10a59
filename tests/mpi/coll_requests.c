/* Non-blocking and persistent collectives. */
#include "coll.h"
#include <stdio.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(name) MPI_##name##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#endif

enum call { BARRIER, BCAST, ALLREDUCE, ALLGATHER, ALLTOALL, CALLS };

/* One of each collective, to run at once. */
struct batch {
    struct ring ring;
    int count;
    bool is_in_place;
    struct ints out[CALLS], in[CALLS];
    MPI_Request requests[CALLS];
};

static struct batch make_batch(MPI_Comm comm, int count, bool is_in_place)
{
    struct batch batch = {ring_of(comm), count, .is_in_place = is_in_place};
    for (enum call call = BARRIER; call < CALLS; call++) {
        int room = count * batch.ring.ranks, rank = batch.ring.rank;
        batch.out[call] = ints_make(room, call == ALLREDUCE ? 1 : 1 + rank % 2);
        batch.in[call] = ints_make(room, call == ALLREDUCE ? 1 : 1 + (rank + 1) % 3);
    }
    return batch;
}

static void set_sources(const struct batch *batch, int run)
{
    const struct ints *sources = batch->is_in_place ? batch->in : batch->out;
    int rank = batch->ring.rank, count = batch->count;
    if (rank == batch->ring.ranks - 1)
        ints_set(&batch->in[BCAST], 0, count, run);
    ints_set(&sources[ALLREDUCE], 0, count, run + rank);
    ints_set(&sources[ALLGATHER], batch->is_in_place ? rank * count : 0, count, run + rank);
    for (int i = 0; i < batch->ring.ranks; i++)
        ints_set(&sources[ALLTOALL], i * count, count, run + seed_between(rank, i));
}

static void require_results(const struct batch *batch, int run)
{
    int count = batch->count;
    ints_require("bcast", &batch->in[BCAST], 0, count, run);
    ints_require("allreduce", &batch->in[ALLREDUCE], 0, count, run + batch->ring.ranks - 1);
    for (int i = 0; i < batch->ring.ranks; i++) {
        ints_require("allgather", &batch->in[ALLGATHER], i * count, count, run + i);
        ints_require("alltoall", &batch->in[ALLTOALL], i * count, count, run + seed_between(i, batch->ring.rank));
    }
}

#define SOURCE(call) (batch->is_in_place ? MPI_IN_PLACE : batch->out[call].words)
#define RESULT(call) batch->in[call].words, batch->count, batch->in[call].type
#define BOTH_SIDES(call) SOURCE(call), batch->count, batch->out[call].type, RESULT(call)

static void begin(struct batch *batch)
{
    MPI_Comm comm = batch->ring.comm;
    MPI_Ibarrier(comm, &batch->requests[BARRIER]);
    MPI_Ibcast(RESULT(BCAST), batch->ring.ranks - 1, comm, &batch->requests[BCAST]);
    MPI_Iallreduce(SOURCE(ALLREDUCE), RESULT(ALLREDUCE), MPI_MAX, comm, &batch->requests[ALLREDUCE]);
    MPI_Iallgather(BOTH_SIDES(ALLGATHER), comm, &batch->requests[ALLGATHER]);
    MPI_Ialltoall(BOTH_SIDES(ALLTOALL), comm, &batch->requests[ALLTOALL]);
}

static void prepare(struct batch *batch)
{
    MPI_Comm comm = batch->ring.comm;
    MPI_Request *requests = batch->requests;
    PERSISTENT(Barrier)(comm, MPI_INFO_NULL, &requests[BARRIER]);
    PERSISTENT(Bcast)(RESULT(BCAST), batch->ring.ranks - 1, comm, MPI_INFO_NULL, &requests[BCAST]);
    PERSISTENT(Allreduce)(SOURCE(ALLREDUCE), RESULT(ALLREDUCE), MPI_MAX, comm, MPI_INFO_NULL, &requests[ALLREDUCE]);
    PERSISTENT(Allgather)(BOTH_SIDES(ALLGATHER), comm, MPI_INFO_NULL, &requests[ALLGATHER]);
    PERSISTENT(Alltoall)(BOTH_SIDES(ALLTOALL), comm, MPI_INFO_NULL, &requests[ALLTOALL]);
}

static void free_handles(struct batch *batch)
{
    for (enum call call = BARRIER; call < CALLS; call++) {
        if (batch->out[call].type != MPI_INT)
            MPI_Type_free(&batch->out[call].type);
        if (batch->in[call].type != MPI_INT)
            MPI_Type_free(&batch->in[call].type);
    }
    MPI_Comm_free(&batch->ring.comm);
}

static void free_batch(struct batch *batch)
{
    for (enum call call = BARRIER; call < CALLS; call++) {
        if (batch->requests[call] != MPI_REQUEST_NULL)
            MPI_Request_free(&batch->requests[call]);
        ints_free(&batch->out[call]);
        ints_free(&batch->in[call]);
    }
}

/* The datatypes and the communicator are freed while the requests are in use. */
static void run_batch(int count, bool is_in_place, bool is_persistent)
{
    MPI_Comm comm;
    MPI_Comm_split(world.comm, 0, -world.rank, &comm);
    struct batch batch = make_batch(comm, count, is_in_place);
    if (is_persistent)
        prepare(&batch);
    for (int run = 1; run <= (is_persistent ? 3 : 1); run++) {
        set_sources(&batch, run);
        if (is_persistent)
            MPI_Startall(CALLS, batch.requests);
        else
            begin(&batch);
        if (run == 1) {
            check_moves(batch.ring, count ? 300 : 0, run);
            free_handles(&batch);
        }
        for (int i = 0; i < CALLS; i++)
            MPI_Wait(&batch.requests[(i + world.rank) % CALLS], MPI_STATUS_IGNORE);
        require_results(&batch, run);
    }
    free_batch(&batch);
}

void test_coll_requests(void)
{
    static const int counts[] = {0, 3, 20000};
    REQUIRE(world.ranks > 1, "this case needs more than one rank");
    for (int i = 0; i < LENGTH(counts); i++)
        for (int variant = 0; variant < (counts[i] ? 4 : 2); variant++)
            run_batch(counts[i], variant / 2, variant % 2);
}

/* Rank 0 begins its collectives and stays out of MPI until all others have finished them. Open MPI's own cannot. */
void test_coll_absent(void)
{
    struct batch batch = make_batch(world.comm, 5000, false);
    char marker[32];
    check_moves(world, 300, 0);
    set_sources(&batch, 1);
    begin(&batch);
    for (int rank = 1; world.rank == 0 && rank < world.ranks; rank++) {
        snprintf(marker, sizeof marker, "rank %d has finished", rank);
        stay_away_until(marker, SLEEPING);
    }
    MPI_Waitall(CALLS, batch.requests, MPI_STATUSES_IGNORE);
    snprintf(marker, sizeof marker, "rank %d has finished", world.rank);
    if (world.rank != 0)
        mark(marker);
    require_results(&batch, 1);
    free_batch(&batch);
}
