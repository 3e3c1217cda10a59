/* One collective, with its buffers and the serial result to hold it against. */
#pragma once
#include "support/chains.h"

enum kind { BARRIER, BROADCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, KINDS };

struct trial {
    btl_team *team;
    enum kind kind;
    size_t count; /* elements; in a collective that only moves data, those of one block */
    enum btl_type type;
    enum btl_op op;
    int root;
    bool in_place;

    char *source, *result, *expected;
    size_t result_size;
};

/** Fills the buffers from a seed that all ranks share. The first call allocates them. */
void load_trial(struct trial *trial, uint64_t seed);

/** Makes the call, which blocks with a NULL completion. */
int call_trial(const struct trial *trial, struct btl_completion *completion);
btl_chain *build_trial(const struct trial *trial);

void check_trial(const struct trial *trial);
void free_trial(struct trial *trial);
