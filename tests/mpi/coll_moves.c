/* The blocking collectives that only move data, with datatypes that differ between ranks. */
#include "coll.h"
#include <stdlib.h>

enum { UNWRITTEN = -1 };

struct ints ints_make(int count, int stride)
{
    struct ints ints = {allocate(sizeof(int) * count * stride), count, stride, MPI_INT};
    for (int i = 0; i < count * stride; i++)
        ints.words[i] = UNWRITTEN;
    if (stride > 1) {
        MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)sizeof(int) * stride, &ints.type);
        MPI_Type_commit(&ints.type);
    }
    return ints;
}

void ints_free(struct ints *ints)
{
    for (int i = 0; ints->stride > 1 && i < ints->count * ints->stride; i++)
        REQUIRE(i % ints->stride == 0 || ints->words[i] == UNWRITTEN, "the gap at %d was written", i);
    if (ints->type != MPI_INT && ints->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&ints->type);
    free(ints->words);
}

int *ints_at(const struct ints *ints, int index)
{
    return ints->words + (size_t)index * ints->stride;
}

void ints_set(const struct ints *ints, int first, int count, int seed)
{
    for (int i = 0; i < count; i++)
        *ints_at(ints, first + i) = seed * 100003 + i;
}

void ints_require(const char *call, const struct ints *ints, int first, int count, int seed)
{
    for (int i = 0; i < count; i++)
        REQUIRE(*ints_at(ints, first + i) == seed * 100003 + i, "%s: element %d of %d from %d is %d, with seed %d",
                call, i, count, first, *ints_at(ints, first + i), seed);
}

void grow_up(MPI_Comm comm)
{
    struct ring ring = ring_of(comm);
    for (int call = 0; call < 10; call++) {
        int sum = call;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
        REQUIRE(sum == call * ring.ranks, "small sum %d is %d", call, sum);
    }
}

/* One call's buffers. Blocks of the v forms have different sizes, and stand in reverse order with holes between. */
struct move {
    struct ring ring;
    int root, count;
    bool is_in_place, is_v;
    struct ints out, in;
    int counts[MOST_RANKS], places[MOST_RANKS];
};

/* Rank i's block has one of three sizes, by `i + shift`. */
static void lay_out(struct move *move, int shift)
{
    for (int i = 0; i < move->ring.ranks; i++) {
        move->counts[i] = move->is_v ? move->count * ((i + shift) % 3) / 2 : move->count;
        move->places[i] = move->is_v ? (move->ring.ranks - 1 - i) * (move->count + 1) : i * move->count;
    }
}

static void require_blocks(const char *call, const struct move *move, int to)
{
    for (int i = 0; i < move->ring.ranks; i++) {
        ints_require(call, &move->in, move->places[i], move->counts[i], seed_between(i, to));
        REQUIRE(!move->is_v || *ints_at(&move->in, move->places[i] + move->counts[i]) == UNWRITTEN,
                "%s wrote past block %d", call, i);
    }
}

/* Returns the source of a gather. */
static const void *own_block(const struct move *move, bool is_in_place)
{
    int rank = move->ring.rank;
    ints_set(is_in_place ? &move->in : &move->out, is_in_place ? move->places[rank] : 0, move->counts[rank],
             seed_between(rank, 0));
    return is_in_place ? MPI_IN_PLACE : move->out.words;
}

static void bcast(struct move *move)
{
    if (move->ring.rank == move->root)
        ints_set(&move->in, 0, move->count, 1);
    MPI_Bcast(move->in.words, move->count, move->in.type, move->root, move->ring.comm);
    ints_require("bcast", &move->in, 0, move->count, 1);
}

static void gather(struct move *move)
{
    bool is_root = move->ring.rank == move->root;
    const void *source = own_block(move, move->is_in_place && is_root);
    void *result = is_root ? move->in.words : NULL;
    int own = move->counts[move->ring.rank];
    if (move->is_v)
        MPI_Gatherv(source, own, move->out.type, result, move->counts, move->places, move->in.type, move->root,
                    move->ring.comm);
    else
        MPI_Gather(source, own, move->out.type, result, own, move->in.type, move->root, move->ring.comm);
    if (is_root)
        require_blocks("gather", move, 0);
}

static void allgather(struct move *move)
{
    const void *source = own_block(move, move->is_in_place);
    int own = move->counts[move->ring.rank];
    MPI_Datatype type = move->is_in_place ? MPI_DATATYPE_NULL : move->out.type;
    if (move->is_v)
        MPI_Allgatherv(source, own, type, move->in.words, move->counts, move->places, move->in.type, move->ring.comm);
    else
        MPI_Allgather(source, own, type, move->in.words, own, move->in.type, move->ring.comm);
    require_blocks("allgather", move, 0);
}

static void scatter(struct move *move)
{
    int rank = move->ring.rank, own = move->counts[rank];
    bool stays = move->is_in_place && rank == move->root;
    const void *source = rank == move->root ? move->out.words : NULL;
    void *result = stays ? MPI_IN_PLACE : move->in.words;
    for (int i = 0; source && i < move->ring.ranks; i++)
        ints_set(&move->out, move->places[i], move->counts[i], seed_between(0, i));
    if (move->is_v)
        MPI_Scatterv(source, move->counts, move->places, move->out.type, result, own, move->in.type, move->root,
                     move->ring.comm);
    else
        MPI_Scatter(source, own, move->out.type, result, own, move->in.type, move->root, move->ring.comm);
    ints_require("scatter", stays ? &move->out : &move->in, stays ? move->places[rank] : 0, own, seed_between(0, rank));
}

static const void *blocks_for_all(struct move *move, bool is_in_place)
{
    lay_out(move, move->ring.rank);
    for (int i = 0; i < move->ring.ranks; i++)
        ints_set(is_in_place ? &move->in : &move->out, move->places[i], move->counts[i],
                 seed_between(move->ring.rank, i));
    return is_in_place ? MPI_IN_PLACE : move->out.words;
}

/* The v form is Open MPI's own, and is not asked to work in place. */
static void alltoall(struct move *move)
{
    const void *source = blocks_for_all(move, move->is_in_place && !move->is_v);
    if (move->is_v)
        MPI_Alltoallv(source, move->counts, move->places, move->out.type, move->in.words, move->counts, move->places,
                      move->in.type, move->ring.comm);
    else
        MPI_Alltoall(source, move->count, move->out.type, move->in.words, move->count, move->in.type, move->ring.comm);
    require_blocks("alltoall", move, move->ring.rank);
}

static void alltoallw(struct move *move)
{
    const void *source = blocks_for_all(move, false);
    int from[MOST_RANKS], to[MOST_RANKS];
    MPI_Datatype sent[MOST_RANKS], received[MOST_RANKS];
    for (int i = 0; i < move->ring.ranks; i++) {
        from[i] = move->places[i] * move->out.stride * (int)sizeof(int);
        to[i] = move->places[i] * move->in.stride * (int)sizeof(int);
        sent[i] = move->out.type;
        received[i] = move->in.type;
    }
    MPI_Alltoallw(source, move->counts, from, sent, move->in.words, move->counts, to, received, move->ring.comm);
    require_blocks("alltoallw", move, move->ring.rank);
}

void check_moves(struct ring ring, int count, int variant)
{
    static const struct {
        void (*run)(struct move *);
        bool is_v;
    } calls[] = {{bcast, false},   {gather, false}, {gather, true},    {allgather, false}, {allgather, true},
                 {scatter, false}, {scatter, true}, {alltoall, false}, {alltoall, true},   {alltoallw, true}};
    REQUIRE(ring.ranks <= MOST_RANKS, "there are too many ranks");
    for (int i = 0; i < LENGTH(calls); i++) {
        int room = ring.ranks * (count + 1);
        struct move move = {ring,
                            (variant + i) % ring.ranks,
                            count,
                            variant % 2,
                            calls[i].is_v,
                            ints_make(room, 1 + (ring.rank + variant / 2) % 2),
                            .in = ints_make(room, 1 + (ring.rank + variant) % 3)};
        lay_out(&move, variant);
        calls[i].run(&move);
        ints_free(&move.out);
        ints_free(&move.in);
    }
    MPI_Barrier(ring.comm);
}
