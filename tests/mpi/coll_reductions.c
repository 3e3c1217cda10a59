/* The blocking collectives that combine, against the same arithmetic done by one rank. */
#include "coll.h"
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A value and its place, or the map from x to `first * x + second`. */
struct pair {
    int first, second;
};

enum kind { INT_SUM, BYTE_SUM, DOUBLE_SUM, LONG_MIN_OF, LOGICAL_XOR, MAXLOC, COMPOSE, GAPPED_SUM, KINDS };
enum form { ALLREDUCE, REDUCE, SCAN, EXSCAN, SCATTER_BLOCK, SCATTER, FORMS };

union element {
    int word;
    uint8_t byte;
    double real;
    int64_t wide;
    struct pair pair;
};

static const size_t sizes[KINDS] = {4, 1, 8, 8, 4, 8, 8, 4}, extents[KINDS] = {4, 1, 8, 8, 4, 8, 8, 8};

static union element term(enum kind kind, int rank, int index)
{
    int mixed = (rank * 37 + index * 11 + rank * index) % 251;
    switch (kind) {
    case BYTE_SUM:
        return (union element){.byte = (uint8_t)(255 - mixed / 2)};
    case DOUBLE_SUM:
        return (union element){.real = mixed / 4.0};
    case LONG_MIN_OF:
        return (union element){.wide = (mixed - 125) * (INT64_C(1) << 40)};
    case LOGICAL_XOR:
        return (union element){.word = mixed % 2};
    case MAXLOC:
        return (union element){.pair = {mixed % 5, rank}};
    case COMPOSE:
        return (union element){.pair = {mixed + 2, rank + 1}};
    default:
        return (union element){.word = mixed - 100};
    }
}

static struct pair composed(struct pair left, struct pair right)
{
    enum { PRIME = 10007 };
    return (struct pair){left.first * right.first % PRIME, (left.first * right.second + left.second) % PRIME};
}

static union element combined(enum kind kind, union element left, union element right)
{
    switch (kind) {
    case BYTE_SUM:
        return (union element){.byte = (uint8_t)(left.byte + right.byte)};
    case DOUBLE_SUM:
        return (union element){.real = left.real + right.real};
    case LONG_MIN_OF:
        return left.wide < right.wide ? left : right;
    case LOGICAL_XOR:
        return (union element){.word = left.word != right.word};
    case MAXLOC:
        return left.pair.first >= right.pair.first ? left : right;
    case COMPOSE:
        return (union element){.pair = composed(left.pair, right.pair)};
    default:
        return (union element){.word = left.word + right.word};
    }
}

// NOLINTBEGIN(readability-non-const-parameter): MPI fixes the type of these functions.
static void compose(void *left, void *right, int *count, MPI_Datatype *type)
{
    struct pair *lefts = left, *rights = right;
    (void)type;
    for (int i = 0; i < *count; i++)
        rights[i] = composed(lefts[i], rights[i]);
}

static void add_firsts(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((struct pair *)right)[i].first += ((struct pair *)left)[i].first;
}
// NOLINTEND(readability-non-const-parameter)

struct reduction {
    enum kind kind;
    MPI_Datatype type;
    MPI_Op op;
};

/* `result` must hold `count` elements from the index `first`, combined over the first `ranks` ranks. */
static void require_result(enum form form, enum kind kind, const char *result, int first, int count, int ranks)
{
    for (int i = 0; i < count && ranks > 0; i++) {
        union element expected = term(kind, 0, first + i);
        for (int rank = 1; rank < ranks; rank++)
            expected = combined(kind, expected, term(kind, rank, first + i));
        REQUIRE(memcmp(result + i * extents[kind], &expected, sizes[kind]) == 0,
                "form %d, kind %d, over %d ranks: element %d of %d is wrong", form, kind, ranks, i, count);
    }
}

static void check(struct ring ring, enum form form, struct reduction by, int count, int variant)
{
    int root = (variant + (int)by.kind) % ring.ranks, shares[MOST_RANKS], total = 0, first = 0, ranks = ring.ranks;
    for (int i = 0; i < ring.ranks; i++) {
        shares[i] = form == SCATTER ? count * ((i + variant) % 3) / 2 : count;
        first += form >= SCATTER_BLOCK && i < ring.rank ? shares[i] : 0;
        total += form >= SCATTER_BLOCK || i == 0 ? shares[i] : 0;
    }
    bool has_result = form != REDUCE || ring.rank == root, is_in_place = variant % 2 && has_result;
    char *terms = allocate(total * extents[by.kind]), *spare = allocate(shares[ring.rank] * extents[by.kind]);
    for (int i = 0; i < total; i++) {
        union element element = term(by.kind, ring.rank, i);
        memcpy(terms + i * extents[by.kind], &element, sizes[by.kind]);
    }
    const void *source = is_in_place ? MPI_IN_PLACE : terms;
    char *result = is_in_place ? terms : spare;
    if (form == ALLREDUCE)
        MPI_Allreduce(source, result, count, by.type, by.op, ring.comm);
    else if (form == REDUCE)
        MPI_Reduce(source, has_result ? result : NULL, count, by.type, by.op, root, ring.comm);
    else if (form == SCATTER_BLOCK)
        MPI_Reduce_scatter_block(source, result, count, by.type, by.op, ring.comm);
    else if (form == SCATTER)
        MPI_Reduce_scatter(source, result, shares, by.type, by.op, ring.comm);
    else
        (form == SCAN ? MPI_Scan : MPI_Exscan)(source, result, count, by.type, by.op, ring.comm);
    if (form == SCAN || form == EXSCAN)
        ranks = ring.rank + (form == SCAN);
    if (has_result)
        require_result(form, by.kind, result, first, shares[ring.rank], ranks);
    free(terms);
    free(spare);
}

void check_reductions(struct ring ring, int count, int variant)
{
    struct reduction all[KINDS] = {{INT_SUM, MPI_INT, MPI_SUM},       {BYTE_SUM, MPI_UINT8_T, MPI_SUM},
                                   {DOUBLE_SUM, MPI_DOUBLE, MPI_SUM}, {LONG_MIN_OF, MPI_INT64_T, MPI_MIN},
                                   {LOGICAL_XOR, MPI_INT, MPI_LXOR},  {MAXLOC, MPI_2INT, MPI_MAXLOC},
                                   {COMPOSE, .type = MPI_2INT},       {.kind = GAPPED_SUM}};
    struct ints gapped = ints_make(0, 2);
    all[GAPPED_SUM].type = gapped.type;
    MPI_Op_create(compose, false, &all[COMPOSE].op);
    MPI_Op_create(add_firsts, true, &all[GAPPED_SUM].op);
    for (enum form form = ALLREDUCE; form < FORMS; form++)
        for (enum kind kind = INT_SUM; kind < KINDS; kind++)
            check(ring, form, all[kind], count, variant);
    MPI_Op_free(&all[COMPOSE].op);
    MPI_Op_free(&all[GAPPED_SUM].op);
    ints_free(&gapped);
}
