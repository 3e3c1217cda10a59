/* The collectives that combine. Each fixes the order of its operands, so that floating-point results repeat. */
#include "collective/collective.h"

/* From this size of each rank's share, moving fewer bytes is worth the ring's greater number of steps. */
enum { RING_SHARE = 16 << 10 };

static size_t bytes_of(const struct collective *collective, size_t count)
{
    return count * collective->by.element_size;
}

static void combine(struct btl_chain *chain, const struct collective *collective, size_t count, void *result,
                    const void *left, const void *right)
{
    chain_combine(chain, &collective->by, count, result, left, right);
}

/* Partial results are combined up a binomial tree. */
void schedule_reduce(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->team;
    int place = rank_after(team, team->rank, -collective->root), reach = tree_reach(team->size, place);
    size_t size = bytes_of(collective, collective->count);
    bool has_children = reach > 1 && place + 1 < team->size;
    void *theirs = has_children ? chain_buffer(chain, size) : NULL;
    void *sum = place == 0 ? collective->result : has_children ? chain_buffer(chain, size) : NULL;
    const void *mine = collective->source;
    for (int distance = 1; distance < reach && place + distance < team->size; distance *= 2) {
        chain_wait(chain, rank_after(team, team->rank, distance), theirs, size);
        combine(chain, collective, collective->count, sum, mine, theirs);
        mine = sum;
    }
    if (place)
        chain_send(chain, rank_after(team, team->rank, -reach), mine, size);
    else
        chain_copy(chain, collective->result, mine, size);
}

/* Recursive doubling among a power of two of the ranks. Each of the others hands its part to one of them. */
static void allreduce_by_doubling(struct btl_chain *chain, const struct collective *collective)
{
    int rank = chain->team->rank, ranks = chain->team->size, core = 1 << (31 - __builtin_clz((unsigned)ranks));
    size_t count = collective->count, size = bytes_of(collective, count);
    const void *mine = collective->source;
    void *result = collective->result;
    if (rank >= core) {
        chain_send(chain, rank - core, mine, size);
        chain_wait(chain, rank - core, result, size);
        return;
    }
    void *theirs = chain_buffer(chain, size);
    if (rank + core < ranks) {
        chain_wait(chain, rank + core, theirs, size);
        combine(chain, collective, count, result, mine, theirs);
        mine = result;
    }
    for (int bit = 1; bit < core; bit *= 2) {
        chain_send(chain, rank ^ bit, mine, size);
        chain_wait(chain, rank ^ bit, theirs, size);
        combine(chain, collective, count, result, rank & bit ? theirs : mine, rank & bit ? mine : theirs);
        mine = result;
    }
    chain_copy(chain, result, mine, size);
    if (rank + core < ranks)
        chain_send(chain, rank + core, result, size);
}

struct share {
    const char *source;
    char *result;
    size_t count, size;
};

/* The share of the rank that stands `steps` behind. */
static struct share share_behind(const struct btl_team *team, const struct collective *collective, int steps)
{
    size_t index = (size_t)rank_after(team, team->rank, -steps);
    size_t each = collective->count / (size_t)team->size, extra = collective->count % (size_t)team->size;
    size_t start = bytes_of(collective, index * each + min_u64(index, extra)), count = each + (index < extra);
    return (struct share){(const char *)collective->source + start, (char *)collective->result + start, count,
                          bytes_of(collective, count)};
}

/* Each share goes round the ring once to be reduced, and once more to be spread. No schedule sends fewer bytes. */
static void allreduce_by_ring(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->team;
    int next = rank_after(team, team->rank, 1), previous = rank_after(team, team->rank, -1);
    bool in_place = collective->source == collective->result;
    void *scratch =
        in_place ? chain_buffer(chain, bytes_of(collective, collective->count / (size_t)team->size + 1)) : NULL;
    for (int step = 0; step < 2 * (team->size - 1); step++) {
        struct share out = share_behind(team, collective, step % team->size);
        struct share in = share_behind(team, collective, (step + 1) % team->size);
        bool sums = step < team->size - 1;
        void *incoming = sums && in_place ? scratch : in.result;
        chain_send(chain, next, step ? out.result : out.source, out.size);
        chain_wait(chain, previous, incoming, in.size);
        if (sums)
            combine(chain, collective, in.count, in.result, incoming, in.source);
    }
}

void schedule_allreduce(struct btl_chain *chain, const struct collective *collective)
{
    size_t ranks = (size_t)chain->team->size;
    if (ranks > 1 && bytes_of(collective, collective->count) / ranks >= RING_SHARE)
        allreduce_by_ring(chain, collective);
    else
        allreduce_by_doubling(chain, collective);
}

/* After the step at distance d, `partial` covers this rank and the 2d - 1 before it, and `before` those alone. Either
 * may be the result, and `before` may be NULL. */
static void scan(struct btl_chain *chain, const struct collective *collective, void *partial, void *before)
{
    int rank = chain->team->rank, ranks = chain->team->size;
    size_t count = collective->count, size = bytes_of(collective, count);
    void *theirs = chain_buffer(chain, size);
    chain_copy(chain, partial, collective->source, size);
    for (int distance = 1; distance < ranks; distance *= 2) {
        if (rank + distance < ranks)
            chain_send(chain, rank + distance, partial, size);
        if (rank < distance)
            continue;
        chain_wait(chain, rank - distance, theirs, size);
        combine(chain, collective, count, partial, theirs, partial);
        if (before && distance == 1)
            chain_copy(chain, before, theirs, size);
        else if (before)
            combine(chain, collective, count, before, theirs, before);
    }
}

void schedule_inclusive_scan(struct btl_chain *chain, const struct collective *collective)
{
    scan(chain, collective, collective->result, NULL);
}

void schedule_exclusive_scan(struct btl_chain *chain, const struct collective *collective)
{
    scan(chain, collective, chain_buffer(chain, bytes_of(collective, collective->count)), collective->result);
}
