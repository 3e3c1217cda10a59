#include "trial.h"
#include "support/serial.h"

enum { GUARD = 8 };

static size_t block_size(const struct trial *trial)
{
    return trial->kind == BARRIER ? 0 : trial->count * element_size(trial->type);
}

/* The block that rank `from` has for rank `to`. */
static void fill_block(const struct trial *trial, char *block, int from, int to, uint64_t seed)
{
    uint64_t mixed = (seed * MAX_RANKS + from) * MAX_RANKS + (trial->kind == ALLTOALL ? to : 0);
    fill_elements(block, trial->kind == BARRIER ? 0 : trial->count, trial->type, splitmix64(&mixed));
}

static void work_out_serially(struct trial *trial, uint64_t seed)
{
    int own = btl_team_rank(trial->team), ranks = btl_team_size(trial->team);
    size_t size = block_size(trial);
    char *sum = trial->expected;
    if (trial->kind >= ALLGATHER) {
        for (int rank = 0; rank < ranks; rank++)
            fill_block(trial, trial->expected + rank * size, rank, own, seed);
    } else if (trial->kind == BROADCAST) {
        fill_block(trial, trial->expected, trial->root, own, seed);
    } else if (trial->kind == ALLREDUCE || (trial->kind == REDUCE && own == trial->root)) {
        char *part = new_zeroed(size + 1);
        for (int rank = 0; rank < ranks; rank++) {
            fill_block(trial, rank ? part : sum, rank, own, seed);
            if (rank)
                calc_serially(&(struct btl_calc){trial->op, trial->type, trial->count, sum, sum, part});
        }
        free(part);
    } else {
        memcpy(trial->expected, trial->result, size);
    }
}

void load_trial(struct trial *trial, uint64_t seed)
{
    int own = btl_team_rank(trial->team), ranks = btl_team_size(trial->team);
    size_t size = block_size(trial);
    if (!trial->result) {
        trial->result_size = trial->kind >= ALLGATHER ? ranks * size : size;
        trial->result = new_zeroed(trial->result_size + GUARD);
        trial->expected = new_zeroed(trial->result_size + GUARD);
        trial->source =
            trial->in_place || trial->kind == BROADCAST ? trial->result : new_zeroed(trial->result_size + 1);
    }
    char *start = trial->source + (trial->kind == ALLGATHER && trial->in_place ? own * size : 0);
    for (int to = 0; to < (trial->kind == ALLTOALL ? ranks : 1); to++)
        fill_block(trial, start + to * size, own, to, seed);
    work_out_serially(trial, seed);
}

/* Each call and its persistent form differ only in their names and last argument. */
#define DISPATCH(trial, suffix, last)                                                                            \
    const struct trial *t = (trial);                                                                             \
    bool omits_result = !t->in_place && btl_team_rank(t->team) != t->root;                                       \
    switch (t->kind) {                                                                                           \
    case BROADCAST:                                                                                              \
        return btl_broadcast##suffix(t->team, t->result, block_size(t), t->root, last);                          \
    case REDUCE:                                                                                                 \
        return btl_reduce##suffix(t->team, t->source, omits_result ? NULL : t->result, t->count, t->type, t->op, \
                                  t->root, last);                                                                \
    case ALLREDUCE:                                                                                              \
        return btl_allreduce##suffix(t->team, t->source, t->result, t->count, t->type, t->op, last);             \
    case ALLGATHER:                                                                                              \
        return btl_allgather##suffix(t->team, t->source, t->result, block_size(t), last);                        \
    case ALLTOALL:                                                                                               \
        return btl_alltoall##suffix(t->team, t->source, t->result, block_size(t), last);                         \
    default:                                                                                                     \
        return btl_barrier##suffix(t->team, last);                                                               \
    }

int call_trial(const struct trial *trial, struct btl_completion *completion)
{
    DISPATCH(trial, , completion)
}

static int persist(const struct trial *trial, btl_chain **chain){DISPATCH(trial, _chain, chain)}

btl_chain *build_trial(const struct trial *trial)
{
    btl_chain *chain;
    MUST(persist(trial, &chain));
    return chain;
}

void check_trial(const struct trial *trial)
{
    CHECK_THAT(memcmp(trial->result, trial->expected, trial->result_size + GUARD) == 0,
               "kind %d is wrong among %d ranks: %zu of type %d, op %d, root %d%s", trial->kind,
               btl_team_size(trial->team), trial->count, trial->type, trial->op, trial->root,
               trial->in_place ? ", in place" : "");
}

void free_trial(struct trial *trial)
{
    if (trial->source != trial->result)
        free(trial->source);
    free(trial->result);
    free(trial->expected);
}
