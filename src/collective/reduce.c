/* The collectives that combine. Each fixes the order of its operands, so that floating-point results repeat. */
#include "collective/collective.h"

/* From this size of each rank's share, moving fewer bytes is worth the ring's greater number of steps. */
enum { RING_SHARE = 16 << 10 };

static void combine(struct btl_chain *chain, const struct collective *collective, size_t count, void *result,
                    const void *left, const void *right)
{
    chain_combine(chain, &collective->by, count, result, left, right);
}

/* Partial results are combined up a binomial tree. Only one whose top is rank 0 keeps the order of the ranks. */
void schedule_reduce(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    int top = collective_keeps_order(collective) ? 0 : collective->root;
    int place = rank_after(team, team->rank, -top), reach = tree_reach(team->size, place);
    size_t size = collective_bytes(collective, collective->count);
    bool has_children = reach > 1 && place + 1 < team->size, is_root = team->rank == collective->root;
    void *theirs = has_children ? chain_buffer(chain, size) : NULL;
    void *sum = is_root ? collective->result : has_children ? chain_buffer(chain, size) : NULL;
    const void *mine = collective->source;
    for (int distance = 1; distance < reach && place + distance < team->size; distance *= 2) {
        chain_wait(chain, rank_after(team, team->rank, distance), theirs, size);
        combine(chain, collective, collective->count, sum, mine, theirs);
        mine = sum;
    }
    if (place || !is_root)
        chain_send(chain, place ? rank_after(team, team->rank, -reach) : collective->root, mine, size);
    if (is_root && place)
        chain_wait(chain, top, collective->result, size);
    else if (is_root)
        chain_copy(chain, collective->result, mine, size);
}

/* Recursive doubling among a power of two of the ranks. The first few stand in pairs, of which only the even rank takes
 * part, so the operands keep their order. */
static void allreduce_by_doubling(struct btl_chain *chain, const struct collective *collective)
{
    int rank = chain->circle->rank, ranks = chain->circle->size, core = 1 << (31 - __builtin_clz((unsigned)ranks));
    int pairs = ranks - core, place = rank < 2 * pairs ? rank / 2 : rank - pairs;
    size_t count = collective->count, size = collective_bytes(collective, count);
    const void *mine = collective->source;
    void *result = collective->result;
    if (place < pairs && rank % 2) {
        chain_send(chain, rank - 1, mine, size);
        chain_wait(chain, rank - 1, result, size);
        return;
    }
    void *theirs = chain_buffer(chain, size);
    if (place < pairs) {
        chain_wait(chain, rank + 1, theirs, size);
        combine(chain, collective, count, result, mine, theirs);
        mine = result;
    }
    for (int bit = 1; bit < core; bit *= 2) {
        int partner = (place ^ bit) < pairs ? 2 * (place ^ bit) : (place ^ bit) + pairs;
        chain_send(chain, partner, mine, size);
        chain_wait(chain, partner, theirs, size);
        combine(chain, collective, count, result, place & bit ? theirs : mine, place & bit ? mine : theirs);
        mine = result;
    }
    chain_copy(chain, result, mine, size);
    if (place < pairs)
        chain_send(chain, rank + 1, result, size);
}

/* Each rank is sent its share of every other's source, and combines those in the order of the ranks. */
void schedule_reduce_scatter(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    const char *share = collective->source, *own = NULL;
    size_t count = collective->sizes[team->rank], size = collective_bytes(collective, count);
    for (int rank = 0; rank < team->size && collective->count; rank++) {
        size_t its = collective_bytes(collective, collective->sizes[rank]);
        if (rank == team->rank)
            own = share;
        else if (its)
            chain_send(chain, rank, share, its);
        share += its;
    }
    void *sum = count ? chain_buffer(chain, size) : NULL, *theirs = count ? chain_buffer(chain, size) : NULL;
    const void *left = team->rank ? sum : own;
    for (int rank = 0; rank < team->size && count; rank++) {
        if (rank != team->rank)
            chain_wait(chain, rank, rank ? theirs : sum, size);
        if (rank)
            combine(chain, collective, count, sum, left, rank == team->rank ? own : theirs);
        left = rank ? sum : left;
    }
    chain_copy(chain, collective->result, left, size);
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
    size_t start = collective_bytes(collective, index * each + min_u64(index, extra)), count = each + (index < extra);
    return (struct share){(const char *)collective->source + start, (char *)collective->result + start, count,
                          collective_bytes(collective, count)};
}

/* Each share goes round the ring once to be reduced, and once more to be spread. No schedule sends fewer bytes. */
static void allreduce_by_ring(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    int next = rank_after(team, team->rank, 1), previous = rank_after(team, team->rank, -1);
    bool in_place = collective->source == collective->result;
    void *scratch =
        in_place ? chain_buffer(chain, collective_bytes(collective, collective->count / (size_t)team->size + 1)) : NULL;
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

/* Where the order counts, the shares are reduced by their owners, and only then go round the ring. */
static void allreduce_by_owners(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    size_t *counts = chain_buffer(chain, (size_t)team->size * sizeof *counts);
    struct collective scatter = *collective;
    if (!counts)
        return;
    for (int steps = 0; steps < team->size; steps++)
        counts[rank_after(team, team->rank, -steps)] = share_behind(team, collective, steps).count;
    scatter.sizes = counts;
    scatter.result = share_behind(team, collective, 0).result;
    schedule_reduce_scatter(chain, &scatter);
    for (int step = 0; step < team->size - 1; step++) {
        struct share out = share_behind(team, collective, step), in = share_behind(team, collective, step + 1);
        chain_send(chain, rank_after(team, team->rank, 1), out.result, out.size);
        chain_wait(chain, rank_after(team, team->rank, -1), in.result, in.size);
    }
}

void schedule_allreduce(struct btl_chain *chain, const struct collective *collective)
{
    size_t ranks = (size_t)chain->circle->size;
    if (ranks == 1 || collective_bytes(collective, collective->count) / ranks < RING_SHARE)
        allreduce_by_doubling(chain, collective);
    else if (collective_keeps_order(collective))
        allreduce_by_owners(chain, collective);
    else
        allreduce_by_ring(chain, collective);
}

/* After the step at distance d, `partial` covers this rank and the 2d - 1 before it, and `before` those alone. Either
 * may be the result, and `before` may be NULL. */
static void scan(struct btl_chain *chain, const struct collective *collective, void *partial, void *before)
{
    int rank = chain->circle->rank, ranks = chain->circle->size;
    size_t count = collective->count, size = collective_bytes(collective, count);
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
    scan(chain, collective, chain_buffer(chain, collective_bytes(collective, collective->count)), collective->result);
}
