/* Each collective in each form, on the job or on a shuffled part of it, against a serial result. */
#include "check.h"
#include <stdlib.h>

enum kind { BARRIER, BROADCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, KINDS };
enum form { BLOCKING, WITH_COMPLETION, PERSISTENT, FORMS };

struct collective {
    enum kind kind;
    enum form form;
    bool in_place;
    enum btl_type type;
    enum btl_op op;
    size_t count, size; /* of one rank's block */
    uint64_t seed;
    int root;
    btl_team *team;
    int rank, ranks;
    unsigned char *source, *result;
};

static int call(const struct collective *c, struct btl_completion *completion, btl_chain **chain)
{
    switch (c->kind) {
    case BARRIER:
        return chain ? btl_barrier_chain(c->team, chain) : btl_barrier(c->team, completion);
    case BROADCAST:
        return chain ? btl_broadcast_chain(c->team, c->result, c->size, c->root, chain)
                     : btl_broadcast(c->team, c->result, c->size, c->root, completion);
    case REDUCE:
        return chain ? btl_reduce_chain(c->team, c->source, c->result, c->count, c->type, c->op, c->root, chain)
                     : btl_reduce(c->team, c->source, c->result, c->count, c->type, c->op, c->root, completion);
    case ALLREDUCE:
        return chain ? btl_allreduce_chain(c->team, c->source, c->result, c->count, c->type, c->op, chain)
                     : btl_allreduce(c->team, c->source, c->result, c->count, c->type, c->op, completion);
    case ALLGATHER:
        return chain ? btl_allgather_chain(c->team, c->source, c->result, c->size, chain)
                     : btl_allgather(c->team, c->source, c->result, c->size, completion);
    default:
        return chain ? btl_alltoall_chain(c->team, c->source, c->result, c->size, chain)
                     : btl_alltoall(c->team, c->source, c->result, c->size, completion);
    }
}

static void perform(const struct collective *c)
{
    struct btl_completion completion = {0};
    btl_chain *chain = NULL;
    must(call(c, c->form == WITH_COMPLETION ? &completion : NULL, c->form == PERSISTENT ? &chain : NULL));
    if (chain)
        must(btl_chain_start(chain, &completion));
    await_completion(run.info.context, &completion);
    if (chain)
        must(btl_chain_destroy(chain));
}

/* Block `index` of what rank `from` contributes. */
static void fill_block(const struct collective *c, void *data, int from, int index)
{
    fill_elements(data, c->count, c->type, c->op, mix(mix(c->seed, (uint64_t)from), (uint64_t)index));
}

static void contribute(const struct collective *c)
{
    size_t own = c->kind == ALLGATHER && c->in_place ? (size_t)c->rank * c->size : 0;
    for (int index = 0; index < (c->kind == ALLTOALL ? c->ranks : 1); index++)
        fill_block(c, c->source + own + (size_t)index * c->size, c->rank, index);
}

static void verify_result(struct worker *worker, const struct collective *c)
{
    if (c->kind == BROADCAST) {
        fill_block(c, worker->model, c->root, 0);
        verify_bytes(c->result, worker->model, c->size);
    } else if (c->kind == ALLGATHER || c->kind == ALLTOALL) {
        for (int from = 0; from < c->ranks; from++)
            fill_block(c, worker->model + (size_t)from * c->size, from, c->kind == ALLTOALL ? c->rank : 0);
        verify_bytes(c->result, worker->model, (size_t)c->ranks * c->size);
    } else if (c->kind == ALLREDUCE || (c->kind == REDUCE && c->rank == c->root)) {
        fill_block(c, worker->model, 0, 0);
        for (int from = 1; from < c->ranks; from++) {
            fill_block(c, worker->buffer, from, 0);
            combine(worker->model, worker->buffer, c->count, c->type, c->op);
        }
        verify_bytes(c->result, worker->model, c->size);
    }
}

static void exercise_one(struct worker *worker, btl_team *team, enum kind kind, uint64_t random)
{
    static const char *const kinds[] = {"barrier", "broadcast", "reduce", "allreduce", "allgather", "all-to-all"};
    static const char *const forms[] = {"blocking", "non-blocking", "persistent"};
    struct collective c = {.kind = kind, .team = team, .rank = btl_team_rank(team), .ranks = btl_team_size(team)};
    size_t blocks = kind == ALLGATHER || kind == ALLTOALL ? (size_t)c.ranks : 1;
    c.form = (enum form)draw_below(&random, FORMS);
    c.in_place = kind == BROADCAST || draw_below(&random, 3) == 0;
    c.type = (enum btl_type)draw_below(&random, BTL_DOUBLE + 1);
    c.op = draw_op(&random, c.type, BTL_PRODUCT);
    c.count = draw_size(&random, run.slice_size / blocks) / type_size(c.type);
    c.size = c.count * type_size(c.type);
    c.root = (int)draw_below(&random, (size_t)c.ranks);
    c.seed = draw(&random);
    c.result = allocate(blocks, c.size);
    c.source = c.in_place ? c.result : worker->buffer;

    begin(COLLECTIVES, "%s %s%s among %d ranks (%zu of %s, %s, root %d)", forms[c.form], kinds[kind],
          c.in_place ? " in place" : "", c.ranks, c.count, type_name(c.type), op_name(c.op), c.root);
    contribute(&c);
    perform(&c);
    verify_result(worker, &c);
    free(c.result);
}

/* Returns the team, or NULL in a rank that is not part of it. */
static btl_team *draw_team(uint64_t *shared)
{
    size_t all = (size_t)run.info.ranks, count = 1 + draw_below(shared, all);
    int *ranks = allocate(all, sizeof *ranks);
    shuffle(shared, ranks, all);
    begin(COLLECTIVES, "making a team of %zu ranks", count);
    btl_team *team = NULL;
    for (size_t i = 0; i < count; i++)
        if (ranks[i] == run.info.rank)
            must(btl_team_create(run.job, ranks, count, &team));
    free(ranks);
    return team;
}

/* Sums that round differently in each order must still come out the same everywhere. */
static void verify_same_bits(struct worker *worker, uint64_t *shared)
{
    size_t count = draw_size(shared, run.slice_size) / sizeof(double);
    uint64_t random = mix(draw(shared), (uint64_t)run.info.rank);
    double *numbers = (double *)worker->buffer;
    for (size_t i = 0; i < count; i++)
        numbers[i] = 1.0 / (double)(1 + draw_below(&random, 1000));
    begin(COLLECTIVES, "allreduce of %zu inexact doubles", count);
    must(btl_allreduce(run.info.team, numbers, numbers, count, BTL_DOUBLE, BTL_ADD, NULL));
    uint64_t mine = digest(numbers, count * sizeof *numbers), first = mine;
    must(btl_broadcast(run.info.team, &first, sizeof first, 0, NULL));
    VERIFY(mine == first, "the bits differ from rank 0's");
}

/* What a rank has put before the barrier must be there for its neighbour after it. */
static void verify_barrier(struct worker *worker, uint64_t *shared)
{
    uint64_t mark = draw(shared);
    struct span word = {neighbour(1), WINDOW_OWN, offsetof(struct arena, entered), sizeof mark};
    begin(COLLECTIVES, "a put and a barrier");
    must(btl_window_put(worker->context, run.window, word.rank, address_of(&word), &mark, sizeof mark, NULL));
    must(btl_window_quiet(worker->context, run.window, word.rank));
    must(btl_barrier(run.info.team, NULL));
    VERIFY(run.arenas[word.memory]->entered == mark, "the barrier ended before rank %d's put had landed",
           neighbour(-1));
}

void exercise_collectives(struct worker *worker, uint64_t *shared)
{
    btl_team *team = draw_below(shared, 2) ? run.info.team : draw_team(shared);
    uint64_t seed = draw(shared);
    for (enum kind kind = 0; team && kind < KINDS; kind++)
        exercise_one(worker, team, kind, mix(seed, kind));
    if (team && team != run.info.team)
        must(btl_team_destroy(team));
    verify_barrier(worker, shared);
    verify_same_bits(worker, shared);
}

static void keep_books(struct collective c)
{
    begin(COLLECTIVES, "meeting the other ranks");
    c.team = run.info.team;
    c.form = WITH_COMPLETION;
    c.source = c.result;
    perform(&c);
}

void meet(void)
{
    keep_books((struct collective){.kind = BARRIER});
}

void add_up(uint64_t *numbers, size_t count)
{
    keep_books((struct collective){
        .kind = ALLREDUCE, .type = BTL_UINT64, .op = BTL_ADD, .count = count, .result = (unsigned char *)numbers});
}

/* Each rank fills in its own block, and learns the others. */
void share(void *blocks, size_t size)
{
    keep_books((struct collective){.kind = ALLGATHER, .size = size, .result = blocks});
}

/* Exchanges blocks: block j goes to rank j, and is replaced by what that rank had for us. */
void trade(void *blocks, size_t size)
{
    keep_books((struct collective){.kind = ALLTOALL, .size = size, .result = blocks});
}
