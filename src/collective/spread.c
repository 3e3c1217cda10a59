/* The collectives that only move bytes. */
#include "collective/hosts.h"

/* Up to this size of block, all-to-all gains more from fewer messages than it loses by forwarding blocks. */
enum { SMALL_BLOCK = 256 };

struct allgather {
    struct btl_chain *chain;
    char *result;
    const size_t *starts; /* if not NULL, the plan counts in ranks, and these are their blocks' offsets */
};

static void add_step(void *data, const struct allgather_step *step)
{
    const struct allgather *allgather = data;
    const size_t *starts = allgather->starts;
    size_t offset = starts ? starts[step->offset] : step->offset;
    size_t size = starts ? starts[step->offset + step->size] - offset : step->size;
    char *start = size ? allgather->result + offset : NULL;
    if (step->sends)
        chain_send(allgather->chain, step->peer, start, size);
    else
        chain_wait(allgather->chain, step->peer, start, size);
}

/* A barrier is an allgather of no bytes. After the round at distance d, a rank has heard from the next 2d - 1. */
void schedule_barrier(struct btl_chain *chain, const struct collective *collective)
{
    (void)collective;
    team_plan_allgather(chain->circle, 0, add_step, &(struct allgather){.chain = chain});
}

/* Those who take part in one tree of a broadcast: the team, the members of one host, or one member for each host. */
struct circle {
    int size;
    int root, own; /* places in the circle */
    const int *members;
    const struct hosts *hosts;
};

static int member_at(const struct circle *circle, const struct collective *collective, int distance)
{
    int place = (circle->root + distance) % circle->size;
    if (circle->hosts)
        return distance ? hosts_leader(circle->hosts, place) : collective->root;
    return circle->members ? circle->members[place] : place;
}

/* The bytes go down a binomial tree, to the largest subtree first. */
static void broadcast_in(struct btl_chain *chain, const struct collective *collective, struct circle circle)
{
    int place = (circle.own - circle.root + circle.size) % circle.size, reach = tree_reach(circle.size, place);
    if (place)
        chain_wait(chain, member_at(&circle, collective, place - reach), collective->result, collective->count);
    for (int distance = reach / 2; distance; distance /= 2)
        if (place + distance < circle.size)
            chain_send(chain, member_at(&circle, collective, place + distance), collective->result, collective->count);
}

/* Once the hosts are known, the bytes enter each of them once. The root leads its own. */
void schedule_broadcast(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    const struct hosts *hosts = team == chain->team ? hosts_of(team) : NULL;
    if (!hosts) {
        broadcast_in(chain, collective, (struct circle){team->size, collective->root, team->rank, NULL, NULL});
        return;
    }
    int host = hosts->host_of[team->rank], roots_host = hosts->host_of[collective->root], start = hosts->starts[host];
    int leader = host == roots_host ? collective->root : hosts_leader(hosts, host);
    if (leader == team->rank)
        broadcast_in(chain, collective, (struct circle){hosts->count, roots_host, host, NULL, hosts});
    broadcast_in(chain, collective,
                 (struct circle){hosts_size(hosts, host), hosts->positions[leader] - start,
                                 hosts->positions[team->rank] - start, hosts->members + start, NULL});
}

/* A root's block for a rank, from its list if it has one. */
static struct iovec block_for(const struct collective *collective, const struct iovec *list, const void *base, int rank)
{
    size_t size = collective->count;
    return list ? list[rank] : (struct iovec){size ? (char *)base + (size_t)rank * size : NULL, size};
}

/* Empty blocks are not sent. */
void schedule_gather(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    const char *own = collective->kind == GATHER
                          ? own_block(collective, team->rank, collective->source, collective->result)
                          : collective->source;
    if (team->rank != collective->root && collective->count)
        chain_send(chain, collective->root, own, collective->count);
    for (int rank = 0; rank < team->size && team->rank == collective->root; rank++) {
        struct iovec block = block_for(collective, collective->results, collective->result, rank);
        if (rank == team->rank)
            chain_copy(chain, block.iov_base, own, block.iov_len);
        else if (block.iov_len)
            chain_wait(chain, rank, block.iov_base, block.iov_len);
    }
}

void schedule_scatter(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    char *own = collective->kind == SCATTER ? own_block(collective, team->rank, collective->result, collective->source)
                                            : collective->result;
    if (team->rank != collective->root && collective->count)
        chain_wait(chain, collective->root, own, collective->count);
    for (int step = 1; step <= team->size && team->rank == collective->root; step++) {
        int rank = rank_after(team, team->rank, step);
        struct iovec block = block_for(collective, collective->sources, collective->source, rank);
        if (rank == team->rank)
            chain_copy(chain, own, block.iov_base, block.iov_len);
        else if (block.iov_len)
            chain_send(chain, rank, block.iov_base, block.iov_len);
    }
}

void schedule_allgather(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    if (collective->count == 0)
        return;
    if (collective->source != collective->result)
        chain_copy(chain, (char *)collective->result + (size_t)team->rank * collective->count, collective->source,
                   collective->count);
    team_plan_allgather(team, collective->count, add_step, &(struct allgather){chain, collective->result, NULL});
}

void schedule_allgatherv(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    size_t *starts = chain_buffer(chain, ((size_t)team->size + 1) * sizeof *starts);
    if (!starts || collective->count == 0)
        return;
    starts[0] = 0;
    for (int rank = 0; rank < team->size; rank++)
        starts[rank + 1] = starts[rank] + collective->sizes[rank];
    if (collective->source != collective->result)
        chain_copy(chain, (char *)collective->result + starts[team->rank], collective->source,
                   collective->sizes[team->rank]);
    team_plan_allgather(team, 1, add_step, &(struct allgather){chain, collective->result, starts});
}

/* The blocks are gathered end to end, so that each step passes on one run of them. */
void schedule_allgather_into(struct btl_chain *chain, const struct collective *collective)
{
    size_t ranks = (size_t)chain->circle->size, total = 0, *sizes = chain_buffer(chain, ranks * sizeof *sizes);
    for (size_t rank = 0; sizes && rank < ranks; rank++)
        total += sizes[rank] = collective->results[rank].iov_len;
    char *joined = sizes ? chain_buffer(chain, total) : NULL;
    if (!joined)
        return;
    schedule_allgatherv(chain, &(struct collective){ALLGATHERV, collective->source, joined, total, .sizes = sizes});
    for (size_t rank = 0; rank < ranks; joined += sizes[rank++])
        chain_copy(chain, collective->results[rank].iov_base, joined, sizes[rank]);
}

/* Empty blocks are not sent, so a sparse exchange costs only what it carries. */
void schedule_alltoallv(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    const struct iovec *sources = collective->sources, *results = collective->results;
    for (int step = 1; step < team->size; step++) {
        int to = rank_after(team, team->rank, step);
        if (sources[to].iov_len)
            chain_send(chain, to, sources[to].iov_base, sources[to].iov_len);
    }
    chain_copy(chain, results[team->rank].iov_base, sources[team->rank].iov_base, sources[team->rank].iov_len);
    for (int step = 1; step < team->size; step++) {
        int from = rank_after(team, team->rank, -step);
        if (results[from].iov_len)
            chain_wait(chain, from, results[from].iov_base, results[from].iov_len);
    }
}

static void alltoall_directly(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    size_t size = collective->count, own = (size_t)team->rank * size;
    const char *source = collective->source;
    char *result = collective->result;
    if (source == result) {
        char *copy = chain_buffer(chain, (size_t)team->size * size);
        if (!copy)
            return;
        chain_copy(chain, copy, source, (size_t)team->size * size);
        source = copy;
    }
    for (int step = 1; step < team->size; step++) {
        int to = rank_after(team, team->rank, step);
        chain_send(chain, to, source + (size_t)to * size, size);
    }
    chain_copy(chain, result + own, source + own, size);
    for (int step = 1; step < team->size; step++) {
        int from = rank_after(team, team->rank, -step);
        chain_wait(chain, from, result + (size_t)from * size, size);
    }
}

/* Bruck's algorithm: a block that has d ranks to go makes one hop for each bit of d. `blocks[d]` points to the block of
 * distance d that this rank holds now. */
static void alltoall_by_hops(struct btl_chain *chain, const struct collective *collective)
{
    const struct btl_team *team = chain->circle;
    size_t size = collective->count, ranks = (size_t)team->size;
    struct iovec *blocks = chain_buffer(chain, 2 * ranks * sizeof *blocks);
    if (!blocks)
        return;
    struct iovec *hopping = blocks + ranks;
    for (int d = 0; d < team->size; d++)
        blocks[d] = (struct iovec){(char *)collective->source + (size_t)rank_after(team, team->rank, d) * size, size};
    for (int hop = 1; hop < team->size; hop *= 2) {
        char *arrivals = chain_buffer(chain, (ranks + 1) / 2 * size);
        size_t count = 0;
        for (int d = hop; d < team->size && arrivals; d = (d + 1) | hop) {
            hopping[count] = blocks[d];
            blocks[d].iov_base = arrivals + count++ * size;
        }
        chain_send_pieces(chain, rank_after(team, team->rank, hop), hopping, count);
        chain_wait(chain, rank_after(team, team->rank, -hop), arrivals, count * size);
    }
    for (int d = 0; d < team->size; d++)
        chain_copy(chain, (char *)collective->result + (size_t)rank_after(team, team->rank, -d) * size,
                   blocks[d].iov_base, size);
}

void schedule_alltoall(struct btl_chain *chain, const struct collective *collective)
{
    if (collective->count > SMALL_BLOCK)
        alltoall_directly(chain, collective);
    else if (collective->count)
        alltoall_by_hops(chain, collective);
}
