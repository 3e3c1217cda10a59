/* What the cases of collectives share. They run on any number of ranks. */
#ifndef TESTS_MPI_COLL_H
#define TESTS_MPI_COLL_H

#include "cases.h"

enum { MOST_RANKS = 16 };

/* An array of ints, with `stride - 1` unused ones after each. Its `type` stands for one int and its gap. */
struct ints {
    int *words;
    int count, stride;
    MPI_Datatype type;
};

struct ints ints_make(int count, int stride);
/* Checks that nothing has written to the gaps. The type may have been freed already. */
void ints_free(struct ints *ints);
int *ints_at(const struct ints *ints, int index);
/* ints_set writes `count` values that depend on `seed`, from the index `first`, and ints_require checks for them. */
void ints_set(const struct ints *ints, int first, int count, int seed);
void ints_require(const char *call, const struct ints *ints, int first, int count, int seed);

/* The seed of what one rank has for another. */
static inline int seed_between(int from, int to)
{
    return 1 + from * MOST_RANKS + to;
}

/* Makes more small calls than the coll component hands down to Open MPI's own. */
void grow_up(MPI_Comm comm);

/* Each checks a family of blocking collectives, with blocks of about `count` elements. `variant` picks the root, the
 * ranks that have gaps, and whether the calls work in place. */
void check_moves(struct ring ring, int count, int variant);
void check_reductions(struct ring ring, int count, int variant);

#endif
