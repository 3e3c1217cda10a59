/* A seeded checker of the atomicity and order of accumulates. The variable CHECKER_SEED picks another run.
 *
 * Atomicity: all ranks and threads add 1 to stretches of the same arrays, by every call. No addition may be lost, and
 * where all of them fetch, each must see another value.
 * Order: each rank has cells of its own in every target, and applies operations that do not commute, with no flush
 * between. Its threads take turns at that. What they fetch must be what a sequential model gives. */
#include "win.h"
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 3000, MOST_RANKS = 8, THREADS = 3, ROUNDS = 40, MOST_ACCESSES = 24 };

/* The library sums the first four itself, and leaves the last to a routine. Each has an array in which all additions
 * fetch, and one in which only some do. */
enum element { SHORT, INT, LONG, DOUBLE, LONG_DOUBLE, ELEMENTS, ARRAYS = 2 * ELEMENTS };

union cells {
    short shorts[CELLS];
    int ints[CELLS];
    long longs[CELLS];
    double doubles[CELLS];
    long double long_doubles[CELLS];
    unsigned words[CELLS];
};

struct exposed {
    union cells shared[ARRAYS];
    unsigned own[MOST_RANKS][CELLS];
};

/* What a thread has done to a cell: its additions, and the sum of the values that they fetched. */
typedef long tallies[MOST_RANKS][ARRAYS][CELLS][2];

struct access {
    int rank, array; /* the array is -1 for the rank's own cells */
    int first, count, stride;
    bool fetches, swaps;
    MPI_Request request;
    union cells operands, compared, fetched;
    long expected[CELLS]; /* in a shared array, the least that may be fetched */
};

struct actor {
    uint64_t random;
    pthread_t thread;
    tallies tallies;
    struct access accesses[MOST_ACCESSES];
};

static struct {
    const struct window *window;
    int threads;
    void (*disturb)(int round);
    pthread_mutex_t turn;
    unsigned model[MOST_RANKS][CELLS];
} run = {.turn = PTHREAD_MUTEX_INITIALIZER};

static int below(struct actor *actor, int limit)
{
    actor->random = actor->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((actor->random >> 33) % (unsigned)limit);
}

static long load(const union cells *cells, enum element element, int i)
{
    return element == SHORT    ? cells->shorts[i]
           : element == INT    ? cells->ints[i]
           : element == LONG   ? cells->longs[i]
           : element == DOUBLE ? (long)cells->doubles[i]
                               : (long)cells->long_doubles[i];
}

static void store(union cells *cells, enum element element, int i, long value)
{
    if (element == SHORT)
        cells->shorts[i] = (short)value;
    else if (element == INT)
        cells->ints[i] = (int)value;
    else if (element == LONG)
        cells->longs[i] = value;
    else if (element == DOUBLE)
        cells->doubles[i] = (double)value;
    else
        cells->long_doubles[i] = (long double)value;
}

static void post(struct actor *actor, struct access *access, size_t array, MPI_Datatype type, MPI_Op op)
{
    MPI_Win win = run.window->win;
    int rank = access->rank, count = access->count, far_count = count, size;
    bool has_request = below(actor, 5) == 0;
    MPI_Datatype far = type;
    MPI_Type_size(type, &size);
    MPI_Aint place = run.window->starts[rank] + (MPI_Aint)array + access->first * size;
    void *operands = &access->operands, *fetched = &access->fetched;
    if (access->stride > 1) {
        MPI_Type_vector(count, 1, access->stride, type, &far);
        MPI_Type_commit(&far);
        far_count = 1;
    }
    if (access->swaps)
        MPI_Compare_and_swap(operands, &access->compared, fetched, type, rank, place, win);
    else if (access->fetches && has_request)
        MPI_Rget_accumulate(operands, count, type, fetched, count, type, rank, place, far_count, far, op, win,
                            &access->request);
    else if (access->fetches && count == 1)
        MPI_Fetch_and_op(operands, fetched, type, rank, place, op, win);
    else if (access->fetches)
        MPI_Get_accumulate(operands, count, type, fetched, count, type, rank, place, far_count, far, op, win);
    else if (has_request)
        MPI_Raccumulate(operands, count, type, rank, place, far_count, far, op, win, &access->request);
    else
        MPI_Accumulate(operands, count, type, rank, place, far_count, far, op, win);
    if (far != type)
        MPI_Type_free(&far);
}

/* A compare-swap guesses that nobody else has added, and counts only once it is known to have succeeded. */
static void add_to_shared(struct actor *actor, struct access *access)
{
    const MPI_Datatype types[] = {MPI_SHORT, MPI_INT, MPI_LONG, MPI_DOUBLE, MPI_LONG_DOUBLE};
    enum element element = access->array % ELEMENTS;
    access->swaps &= element <= LONG;
    access->fetches |= access->array < ELEMENTS;
    for (int i = 0; i < access->count; i++) {
        long *additions = actor->tallies[access->rank][access->array][access->first + i * access->stride];
        access->expected[i] = *additions;
        store(&access->compared, element, i, *additions);
        store(&access->operands, element, i, access->swaps ? *additions + 1 : 1);
        *additions += !access->swaps;
    }
    post(actor, access, access->array * sizeof(union cells), types[element], MPI_SUM);
}

static unsigned combine(MPI_Op op, unsigned cell, unsigned operand)
{
    return op == MPI_SUM       ? cell + operand
           : op == MPI_PROD    ? cell * operand
           : op == MPI_BXOR    ? cell ^ operand
           : op == MPI_MAX     ? (cell > operand ? cell : operand)
           : op == MPI_LXOR    ? !cell != !operand
           : op == MPI_REPLACE ? operand
                               : cell;
}

static void update_own(struct actor *actor, struct access *access)
{
    const MPI_Op choices[] = {MPI_SUM, MPI_PROD, MPI_BXOR, MPI_MAX, MPI_LXOR, MPI_REPLACE, MPI_NO_OP};
    MPI_Op op = choices[below(actor, LENGTH(choices))];
    access->fetches |= op == MPI_NO_OP;
    pthread_mutex_lock(&run.turn);
    if (access->swaps) {
        op = below(actor, 2) ? MPI_REPLACE : MPI_NO_OP;
        access->compared.words[0] = run.model[access->rank][access->first] + (op == MPI_NO_OP);
    }
    for (int i = 0; i < access->count; i++) {
        unsigned *cell = &run.model[access->rank][access->first + i * access->stride];
        access->expected[i] = *cell;
        access->operands.words[i] = (unsigned)below(actor, 1 << 20);
        *cell = combine(op, *cell, access->operands.words[i]);
    }
    post(actor, access, offsetof(struct exposed, own) + world.rank * sizeof *run.model, MPI_UNSIGNED, op);
    pthread_mutex_unlock(&run.turn);
}

/* Most accesses start in the first few cells, so that those of all sizes meet there. */
static void begin(struct actor *actor, struct access *access, int rank)
{
    static const int longest[] = {1, 1, 1, 4, 4, 70, 70, CELLS - 8};
    access->rank = rank;
    access->array = below(actor, 2) ? -1 : below(actor, ARRAYS);
    access->count = 1 + below(actor, longest[below(actor, LENGTH(longest))]);
    access->stride = access->count > 1 && access->count < CELLS / 4 && below(actor, 3) == 0 ? 3 : 1;
    access->first = below(actor, below(actor, 8) ? 4 : CELLS - access->count * access->stride);
    access->fetches = below(actor, 2);
    access->swaps = access->fetches && access->count == 1 && below(actor, 3) == 0;
    access->request = MPI_REQUEST_NULL;
    (access->array < 0 ? update_own : add_to_shared)(actor, access);
}

static void check(struct actor *actor, struct access *access)
{
    MPI_Wait(&access->request, MPI_STATUS_IGNORE);
    for (int i = 0; i < access->count && access->fetches; i++) {
        int cell = access->first + i * access->stride;
        long seen = access->array < 0 ? access->fetched.words[i] : load(&access->fetched, access->array % ELEMENTS, i);
        REQUIRE(access->array < 0 ? seen == access->expected[i] : seen >= access->expected[i],
                "an access of %d cells to array %d in rank %d fetched %ld from cell %d, after %ld", access->count,
                access->array, access->rank, seen, cell, access->expected[i]);
        if (access->array >= 0 && (!access->swaps || seen == access->expected[i])) {
            actor->tallies[access->rank][access->array][cell][0] += access->swaps;
            actor->tallies[access->rank][access->array][cell][1] += seen;
        }
    }
}

/* Threads share one epoch. A lone one has an epoch for each round, on one target or on all. */
static void *act(void *argument)
{
    struct actor *actor = argument;
    MPI_Win win = run.window->win;
    for (int round = 0; round < ROUNDS; round++) {
        int count = 1 + below(actor, MOST_ACCESSES), only = below(actor, 2) ? below(actor, world.ranks) : -1;
        bool is_local = below(actor, 2);
        if (run.threads == 1 && only < 0)
            MPI_Win_lock_all(0, win);
        else if (run.threads == 1)
            MPI_Win_lock(below(actor, 4) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, only, 0, win);
        for (int i = 0; i < count; i++)
            begin(actor, &actor->accesses[i], only < 0 ? below(actor, world.ranks) : only);
        if (run.disturb)
            run.disturb(round);
        if (run.threads == 1 && only < 0)
            MPI_Win_unlock_all(win);
        else if (run.threads == 1)
            MPI_Win_unlock(only, win);
        else if (only < 0)
            (is_local ? MPI_Win_flush_local_all : MPI_Win_flush_all)(win);
        else
            (is_local ? MPI_Win_flush_local : MPI_Win_flush)(only, win);
        for (int i = 0; i < count; i++)
            check(actor, &actor->accesses[i]);
    }
    return NULL;
}

/* The rounds spend little of their time inside accumulates, so a missing lock would seldom show. Here all do nothing
 * else for a while, on the same arrays of rank 0. */
static void *crowd(void *argument)
{
    struct actor *actor = argument;
    const enum element elements[] = {INT, LONG_DOUBLE};
    const MPI_Datatype types[] = {MPI_INT, MPI_LONG_DOUBLE};
    for (int i = 0; i < LENGTH(elements); i++) {
        union cells *ones = &actor->accesses[i].operands;
        int array = ELEMENTS + (int)elements[i];
        MPI_Aint place = run.window->starts[0] + array * (MPI_Aint)sizeof *ones;
        long times = 0;
        for (int cell = 0; cell < CELLS; cell++)
            store(ones, elements[i], cell, 1);
        for (double end = MPI_Wtime() + 0.1; MPI_Wtime() < end;) {
            MPI_Accumulate(ones, CELLS, types[i], 0, place, CELLS, types[i], MPI_SUM, run.window->win);
            MPI_Accumulate(ones, 1, types[i], 0, place, 1, types[i], MPI_SUM, run.window->win);
            if (++times % 16 == 0)
                MPI_Win_flush(0, run.window->win);
        }
        for (int cell = 0; cell < CELLS; cell++)
            actor->tallies[0][array][cell][0] += cell ? times : 2 * times;
    }
    return NULL;
}

static void run_actors(struct actor *actors, void *(*part)(void *))
{
    for (int i = 1; i < run.threads; i++)
        REQUIRE(pthread_create(&actors[i].thread, NULL, part, &actors[i]) == 0, "cannot start a thread");
    part(actors);
    for (int i = 1; i < run.threads; i++)
        pthread_join(actors[i].thread, NULL);
}

static void check_totals(struct actor *actors)
{
    enum { EACH = ARRAYS * CELLS * 2 };
    static long totals[ARRAYS][CELLS][2];
    static unsigned models[MOST_RANKS][CELLS];
    const struct exposed *exposed = (const struct exposed *)run.window->memory;
    for (int i = 1; i < run.threads; i++)
        MPI_Reduce_local(actors[i].tallies, actors->tallies, world.ranks * EACH, MPI_LONG, MPI_SUM);
    MPI_Reduce_scatter_block(actors->tallies, totals, EACH, MPI_LONG, MPI_SUM, world.comm);
    MPI_Alltoall(run.model, CELLS, MPI_UNSIGNED, models, CELLS, MPI_UNSIGNED, world.comm);
    MPI_Win_sync(run.window->win);
    for (int cell = 0; cell < CELLS; cell++) {
        for (int array = 0; array < ARRAYS; array++) {
            long value = load(&exposed->shared[array], array % ELEMENTS, cell), *total = totals[array][cell];
            REQUIRE(value == total[0], "cell %d of array %d is %ld after %ld additions", cell, array, value, total[0]);
            REQUIRE(array >= ELEMENTS || total[1] == value * (value - 1) / 2,
                    "two additions fetched the same from cell %d of array %d", cell, array);
        }
        for (int rank = 0; rank < world.ranks; rank++)
            REQUIRE(exposed->own[rank][cell] == models[rank][cell], "rank %d's cell %d ended wrong", rank, cell);
    }
}

static void check_window(const struct window *window)
{
    const char *given = getenv("CHECKER_SEED");
    unsigned long seed = given ? strtoul(given, NULL, 10) : 1;
    struct actor *actors = allocate(run.threads * sizeof *actors);
    snprintf(setting + strlen(setting), sizeof setting - strlen(setting), ", seed %lu", seed);
    run.window = window;
    memset(run.model, 0, sizeof run.model);
    for (int i = 0; i < run.threads; i++)
        actors[i].random =
            (((seed * FLAVORS + window->flavor) * MOST_RANKS + world.rank) * THREADS + i) * 0x9e3779b97f4a7c15;
    if (run.threads > 1)
        MPI_Win_lock_all(0, window->win);
    run_actors(actors, act);
    MPI_Barrier(world.comm);
    if (run.threads == 1)
        MPI_Win_lock_all(0, window->win);
    run_actors(actors, crowd);
    MPI_Win_unlock_all(window->win);
    check_totals(actors);
    free(actors);
}

/* The checker has threads whenever MPI allows them, so also in a job that names another case with threads. */
static void check_all(void (*disturb)(int round))
{
    int level;
    MPI_Query_thread(&level);
    REQUIRE(world.ranks <= MOST_RANKS, "there are too many ranks");
    run.threads = level == MPI_THREAD_MULTIPLE ? THREADS : 1;
    run.disturb = disturb;
    on_each_flavor(world, sizeof(struct exposed), check_window);
}

void test_win_checker(void)
{
    check_all(NULL);
}

static _Atomic int disturbances;

static void reset_now_and_then(int round)
{
    if (round % 20 == 4 * world.rank % 20 + 2)
        disturbances += reset_connections();
}

void test_win_checker_resets(void)
{
    check_all(reset_now_and_then);
    int resets = disturbances;
    MPI_Allreduce(MPI_IN_PLACE, &resets, 1, MPI_INT, MPI_SUM, world.comm);
    REQUIRE(resets > 0, "there was no connection to reset");
}

/* The NIC is that of tests/mpi/two-hosts. */
static void cut_once(int round)
{
    if (world.rank == 0 && round == ROUNDS / 2 && disturbances++ == 0)
        REQUIRE(system("ip link set spare down") == 0, "cannot cut the spare wire");
}

void test_win_checker_cut(void)
{
    REQUIRE(getenv("HOSTS_HAVE_SPARE_WIRE"), "this case needs the network of tests/mpi/two-hosts");
    disturbances = 0;
    check_all(cut_once);
}
