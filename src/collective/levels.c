/* A blocking collective in levels: the groups of a host, the host, and the hosts' leaders. */
#include "collective/hosts.h"
#include <stdlib.h>

/* Above these sizes an all-to-all gains too little from fewer messages to pay for its leaders' copies. */
enum { LARGEST_LED_BLOCK = 16 << 10, LARGEST_LED_TOTAL = 2 << 20 };

static int own_host(const struct hosts *hosts)
{
    return hosts->host_of[hosts->all.team->rank];
}

/* The seat at our board of a member of our host, and otherwise that of our leader. */
static int seat_for(const struct hosts *hosts, int member)
{
    int host = own_host(hosts);
    return hosts->host_of[member] == host ? hosts->positions[member] - hosts->starts[host] : 0;
}

static int broadcast_on_host(struct hosts *hosts, void *buffer, size_t size, int root)
{
    if (!hosts->upper.size || size > CELL_BYTES)
        return board_broadcast(&hosts->all, buffer, size, root);
    int group = hosts->upper.size - 1;
    while (seat_for(hosts, hosts->heads[group]) > root)
        group--;
    bool is_ours = group == hosts->upper.seat;
    int status =
        is_ours ? board_broadcast(&hosts->group, buffer, size, root - seat_for(hosts, hosts->heads[group])) : 0;
    if (status == 0 && hosts->group.seat == 0)
        status = board_broadcast(&hosts->upper, buffer, size, group);
    return status < 0 || is_ours ? status : board_broadcast(&hosts->group, buffer, size, 0);
}

static int reduce_on_host(struct hosts *hosts, const struct collective *collective, int root)
{
    _Alignas(CACHE_LINE) char partial[CELL_BYTES];
    size_t size = collective_bytes(collective, collective->count);
    if (hosts->pair.size && size <= PAIR_BYTES && root == EVERY_SEAT)
        return board_reduce(&hosts->pair, collective, root);
    if (!hosts->upper.size || size > CELL_BYTES || root > 0)
        return board_reduce(&hosts->all, collective, root);
    struct collective step = *collective;
    step.result = partial;
    int status = board_reduce(&hosts->group, &step, 0);
    step.source = partial;
    step.result = collective->result;
    if (status == 0 && hosts->group.seat == 0)
        status = board_reduce(&hosts->upper, &step, root);
    return status < 0 || root == 0 ? status : board_broadcast(&hosts->group, collective->result, size, 0);
}

static int reserve_scratch(struct hosts *hosts, size_t size)
{
    if (size <= hosts->scratch_size)
        return 0;
    free(hosts->scratch);
    hosts->scratch_size = (hosts->scratch = malloc(size)) ? size : 0;
    return hosts->scratch ? 0 : fail_memory();
}

/* The collective's root, if it has one, leads its own host. */
static int run_among_leaders(struct hosts *hosts, struct collective collective)
{
    struct btl_team *team = hosts->all.team;
    struct btl_team circle = {team->home, own_host(hosts), hosts->count, hosts->leaders, .endpoints = team->endpoints};
    int stand_in = collective.kind == BROADCAST || collective.kind == REDUCE ? collective.root : hosts->members[0];
    int host = collective.root = hosts->host_of[stand_in];
    if (stand_in != hosts->stand_in)
        kept_chain_drop(&hosts->among_leaders);
    hosts->stand_in = stand_in;
    hosts->leaders[host] = team_home_rank(team, stand_in);
    int status = kept_chain_prepare(&hosts->among_leaders, team, &circle, &collective);
    hosts->leaders[host] = team_home_rank(team, hosts_leader(hosts, host));
    if (status < 0)
        return status;
    chain_adopt(hosts->among_leaders.chain, hosts->scratch);
    status = collective_run_chain(&hosts->among_leaders.chain);
    if (hosts->among_leaders.chain) {
        chain_adopt(hosts->among_leaders.chain, NULL);
    } else {
        hosts->scratch = NULL;
        hosts->scratch_size = 0;
    }
    return status;
}

static int broadcast(struct hosts *hosts, const struct collective *collective)
{
    int leader = seat_for(hosts, collective->root);
    int status = hosts->count > 1 && hosts->all.seat == leader ? run_among_leaders(hosts, *collective) : 0;
    return status < 0 ? status : broadcast_on_host(hosts, collective->result, collective->count, leader);
}

/* It is the barrier too. */
static int allreduce(struct hosts *hosts, const struct collective *collective)
{
    if (hosts->count == 1)
        return reduce_on_host(hosts, collective, EVERY_SEAT);
    struct collective sums = *collective;
    sums.source = sums.result;
    int status = reduce_on_host(hosts, collective, 0);
    if (status == 0 && hosts->all.seat == 0)
        status = run_among_leaders(hosts, sums);
    return status < 0 ? status : broadcast_on_host(hosts, sums.result, collective_bytes(&sums, sums.count), 0);
}

static int reduce(struct hosts *hosts, const struct collective *collective)
{
    struct collective step = *collective;
    int leader = seat_for(hosts, collective->root), status = 0;
    bool leads = hosts->all.seat == leader;
    if (leads && hosts->all.team->rank != collective->root) {
        status = reserve_scratch(hosts, collective_bytes(collective, collective->count));
        step.result = hosts->scratch;
    }
    if (status < 0 || (status = reduce_on_host(hosts, &step, leader)) < 0 || !leads || hosts->count == 1)
        return status;
    step.source = step.result;
    return run_among_leaders(hosts, step);
}

static struct blocks_layout in_seat_order(const void *base, size_t size)
{
    return (struct blocks_layout){(char *)base, .size = size};
}

static struct blocks_layout in_rank_order(const struct hosts *hosts, const void *base, size_t size)
{
    return (struct blocks_layout){(char *)base, size, .order = hosts->members};
}

/* The leaders gather in the order of `members`, so that each host's blocks stand together. */
static int allgather_between_hosts(struct hosts *hosts, const struct collective *collective, const char *source)
{
    size_t block = collective->count, ranks = (size_t)hosts->all.team->size, total = ranks * block;
    size_t list_size = (size_t)hosts->count * sizeof(size_t);
    bool leads = hosts->all.seat == 0;
    int status = leads ? reserve_scratch(hosts, list_size + (hosts->is_in_order ? 0 : total)) : 0;
    if (status < 0)
        return status;
    char *sorted = hosts->is_in_order || !leads ? collective->result : hosts->scratch + list_size;
    struct blocks_layout ours = in_seat_order(sorted + (size_t)hosts->starts[own_host(hosts)] * block, block);
    if ((status = board_gather(&hosts->all, source, &ours, 0)) == 0 && leads) {
        size_t *sizes = (size_t *)(void *)hosts->scratch;
        for (int host = 0; host < hosts->count; host++)
            sizes[host] = (size_t)hosts_size(hosts, host) * block;
        status = run_among_leaders(hosts, (struct collective){ALLGATHERV, sorted, sorted, total, .sizes = sizes});
        for (size_t place = 0; place < ranks && status == 0 && !hosts->is_in_order; place++)
            memcpy((char *)collective->result + (size_t)hosts->members[place] * block, sorted + place * block, block);
    }
    return status < 0 ? status : broadcast_on_host(hosts, collective->result, total, 0);
}

static int gather_blocks(struct hosts *hosts, const struct collective *collective)
{
    int rank = hosts->all.team->rank;
    struct blocks_layout results = in_rank_order(hosts, collective->result, collective->count);
    const char *source = collective->source;
    results.sizes = collective->sizes;
    results.list = collective->results;
    if (collective->kind == GATHER || collective->kind == ALLGATHER)
        source = own_block(collective, rank, source, collective->result);
    for (int member = 0; collective->sizes && collective->source == collective->result && member < rank; member++)
        source += collective->sizes[member];
    if (hosts->count > 1)
        return allgather_between_hosts(hosts, collective, source);
    return board_gather(&hosts->all, source, &results,
                        collective->kind == GATHER ? seat_for(hosts, collective->root) : EVERY_SEAT);
}

static int scatter(struct hosts *hosts, const struct collective *collective)
{
    char *own = own_block(collective, hosts->all.team->rank, collective->result, collective->source);
    struct blocks_layout sources = in_rank_order(hosts, collective->source, collective->count);
    struct blocks_layout result = in_seat_order(own, collective->count);
    return board_scatter(&hosts->all, &sources, &result, seat_for(hosts, collective->root));
}

/* A leader turns its members' rows, which have a block for each rank, into one message for each host, and back. */
static int lead_alltoall(struct hosts *hosts, struct iovec *lists, char *rows, char *columns, size_t block)
{
    size_t seats = (size_t)hosts->all.size, ranks = (size_t)hosts->all.team->size;
    for (size_t place = 0; place < ranks; place++)
        for (size_t seat = 0; seat < seats; seat++)
            memcpy(columns + (place * seats + seat) * block,
                   rows + (seat * ranks + (size_t)hosts->members[place]) * block, block);
    for (int host = 0; host < hosts->count; host++) {
        size_t offset = (size_t)hosts->starts[host] * seats * block,
               size = (size_t)hosts_size(hosts, host) * seats * block;
        lists[host] = (struct iovec){columns + offset, size};
        lists[hosts->count + host] = (struct iovec){rows + offset, size};
    }
    int status =
        run_among_leaders(hosts, (struct collective){ALLTOALLV, .sources = lists, .results = lists + hosts->count});
    for (int host = 0; host < hosts->count && status == 0; host++)
        for (size_t seat = 0; seat < seats; seat++)
            for (int place = hosts->starts[host]; place < hosts->starts[host + 1]; place++, rows += block)
                memcpy(columns + (seat * ranks + (size_t)hosts->members[place]) * block, rows, block);
    return status;
}

static int alltoall(struct hosts *hosts, const struct collective *collective)
{
    struct blocks_layout sources = in_rank_order(hosts, collective->source, collective->count);
    struct blocks_layout results = in_rank_order(hosts, collective->result, collective->count);
    if (hosts->count == 1)
        return board_scatter(&hosts->all, &sources, &results, EVERY_SEAT);
    size_t row = (size_t)hosts->all.team->size * collective->count, table = (size_t)hosts->all.size * row;
    size_t lists_size = 2 * (size_t)hosts->count * sizeof(struct iovec);
    bool leads = hosts->all.seat == 0;
    int status = leads ? reserve_scratch(hosts, lists_size + 2 * table) : 0;
    if (status < 0)
        return status;
    struct blocks_layout rows = in_seat_order(leads ? hosts->scratch + lists_size : NULL, row);
    struct blocks_layout columns = in_seat_order(leads ? rows.base + table : NULL, row);
    if ((status = board_gather(&hosts->all, collective->source, &rows, 0)) == 0 && leads)
        status = lead_alltoall(hosts, (void *)hosts->scratch, rows.base, columns.base, collective->count);
    results = in_seat_order(collective->result, row);
    return status < 0 ? status : board_scatter(&hosts->all, &columns, &results, 0);
}

static int reduce_scatter(struct hosts *hosts, const struct collective *collective)
{
    return board_reduce_scatter(&hosts->all, collective);
}

static int scan(struct hosts *hosts, const struct collective *collective)
{
    return board_scan(&hosts->all, collective);
}

static const struct {
    int (*run)(struct hosts *hosts, const struct collective *collective);
    bool spans_hosts, needs_order;
} ways[COLLECTIVE_KINDS] = {
    [BARRIER] = {allreduce, .spans_hosts = true},
    [BROADCAST] = {broadcast, .spans_hosts = true},
    [GATHER] = {.run = gather_blocks},
    [SCATTER] = {.run = scatter},
    [ALLGATHER] = {gather_blocks, .spans_hosts = true},
    [ALLGATHERV] = {gather_blocks, .needs_order = true},
    [ALLGATHER_INTO] = {.run = gather_blocks},
    [ALLTOALL] = {alltoall, .spans_hosts = true},
    [REDUCE] = {reduce, .spans_hosts = true},
    [ALLREDUCE] = {allreduce, .spans_hosts = true},
    [REDUCE_SCATTER] = {reduce_scatter, .needs_order = true},
    [INCLUSIVE_SCAN] = {scan, .needs_order = true},
    [EXCLUSIVE_SCAN] = {scan, .needs_order = true},
};

bool hosts_take(const struct hosts *hosts, const struct collective *collective)
{
    enum collective_kind kind = collective->kind;
    size_t largest = (size_t)hosts->largest, count = collective->count;
    if (!hosts->segment || !ways[kind].run || (!count && kind != BARRIER && kind != ALLGATHER_INTO) ||
        collective->by.element_size > CHUNK_BYTES / largest ||
        (!hosts->is_in_order && (ways[kind].needs_order || collective_keeps_order(collective))))
        return false;
    /* In a scan on a board the last member combines every array, where a chain has it combine a few. */
    if ((kind == INCLUSIVE_SCAN || kind == EXCLUSIVE_SCAN) && hosts->count == 1 && hosts->upper.size)
        return false;
    if (kind == ALLTOALL && hosts->count > 1)
        return count <= LARGEST_LED_BLOCK && count * largest * (size_t)hosts->all.team->size <= LARGEST_LED_TOTAL;
    return hosts->count == 1 || ways[kind].spans_hosts;
}

int hosts_run(struct hosts *hosts, const struct collective *collective)
{
    return ways[collective->kind].run(hosts, collective);
}
