/* Learning where a team's members run, and giving those of one host a segment of shared memory. */
#include "collective/hosts.h"
#include "base/topology.h"
#include "link/local/local.h"
#include <stdlib.h>
#include <sys/mman.h>

/* No more members than this poll one seat. */
enum { LARGEST_GROUP = 16 };

/* What each member tells the others. They gather these three times: for the hosts, the files, and the outcome. */
struct card {
    uint64_t host;
    int32_t member;
    int32_t can_share;
    uint64_t domain;      /* see topology_domain; 0 on a host with few members */
    struct far_file file; /* a leader's */
};

void hosts_free(struct hosts *hosts)
{
    if (hosts && hosts->segment)
        munmap(hosts->segment, hosts->segment_size);
    if (hosts) {
        kept_chain_drop(&hosts->among_leaders);
        free(hosts->scratch);
    }
    free(hosts);
}

static int compare_cards(const void *left, const void *right)
{
    const struct card *a = left, *b = right;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    return a->domain == b->domain ? a->member - b->member : a->domain < b->domain ? -1 : 1;
}

/* Hosts stand in the order of their lowest members, so that ranks which fill one host after another stay in order. */
static void sort_by_host(struct hosts *hosts, const struct btl_team *team, struct card *cards)
{
    size_t size = (size_t)team->size;
    qsort(cards, size, sizeof *cards, compare_cards);
    for (size_t first = 0, end; first < size; first = end) {
        int32_t lowest = cards[first].member;
        for (end = first; end < size && cards[end].host == cards[first].host; end++)
            lowest = cards[end].member < lowest ? cards[end].member : lowest;
        for (size_t i = first; i < end; i++)
            cards[i].host = (uint64_t)lowest;
    }
    qsort(cards, size, sizeof *cards, compare_cards);
    hosts->count = 0;
    hosts->is_in_order = true;
    for (int position = 0; position < team->size; position++) {
        int member = cards[position].member;
        if (position == 0 || cards[position].host != cards[position - 1].host) {
            hosts->leaders[hosts->count] = team_home_rank(team, member);
            hosts->starts[hosts->count++] = position;
        }
        hosts->members[position] = member;
        hosts->positions[member] = position;
        hosts->host_of[member] = hosts->count - 1;
        hosts->is_in_order &= member == position;
        hosts->largest =
            (int)max_u64((uint64_t)hosts->largest, (uint64_t)(position + 1 - hosts->starts[hosts->count - 1]));
    }
    hosts->starts[hosts->count] = team->size;
}

/* A segment has the seats of three boards, and the chunks of the first. Pages that no collective touches
 * cost nothing. */
static size_t seats_size(size_t seats)
{
    return round_up(3 * seats * sizeof(struct seat), CHUNK_BYTES);
}

/* `cards` are those of our host, by seat. */
static void lay_out_tree(struct hosts *hosts, const struct card *cards)
{
    const struct board *all = &hosts->all;
    hosts->upper = (struct board){all->team, all->seats + 2 * (size_t)all->size, OWN_CELLS, .members = hosts->heads};
    for (int first = 0, end; first < all->size; first = end) {
        for (end = first; end < all->size && end - first < LARGEST_GROUP && cards[end].domain == cards[first].domain;)
            end++;
        if (first <= all->seat && all->seat < end) {
            hosts->group =
                (struct board){all->team,   all->seats + all->size + first, OWN_CELLS, NULL, all->members + first,
                               end - first, .seat = all->seat - first};
            hosts->upper.seat = hosts->upper.size;
        }
        hosts->heads[hosts->upper.size++] = all->members[first];
    }
}

static void lay_out(struct hosts *hosts, struct btl_team *team, struct card *cards)
{
    sort_by_host(hosts, team, cards);
    int host = hosts->host_of[team->rank], start = hosts->starts[host], size = hosts_size(hosts, host);
    hosts->all = (struct board){team,
                                hosts->segment,
                                OWN_CELLS,
                                (char *)hosts->segment + seats_size((size_t)size),
                                hosts->members + start,
                                size,
                                .seat = hosts->positions[team->rank] - start};
    if (size == 2)
        hosts->pair = (struct board){team, hosts->all.seats + size, PAIR_CELLS, NULL, hosts->all.members,
                                     size, .seat = hosts->all.seat};
    if (size > LARGEST_GROUP)
        lay_out_tree(hosts, cards + start);
}

static bool all_can_share(const struct card *cards, int size)
{
    for (int member = 0; member < size; member++)
        if (!cards[member].can_share)
            return false;
    return true;
}

static void *map_segment(const struct far_file *file, size_t size)
{
    int descriptor = far_file_open(file, size);
    void *mapping = descriptor < 0 ? NULL : shared_file_map(descriptor, 0, size);
    close_descriptor(&descriptor);
    return mapping;
}

/* The kernel frees the segment with its last mapping, so members may destroy the team in any order. */
static int share(struct hosts *hosts, struct btl_team *team, struct btl_chain **gather, struct card *mine,
                 struct card *cards)
{
    int host = hosts->host_of[team->rank], leader = hosts_leader(hosts, host);
    void *mapping = NULL;
    size_t seats = (size_t)hosts_size(hosts, host);
    hosts->segment_size = seats_size(seats) + seats * SLOTS * CHUNK_BYTES;
    mine->domain = seats > LARGEST_GROUP ? topology_domain() : 0;
    mine->file = (struct far_file){.descriptor = -1};
    if (leader == team->rank && shared_file_create("btlofi-team", hosts->segment_size, &mine->file, &mapping) < 0)
        mapping = NULL;
    int file = mine->file.descriptor, status = collective_run_chain(gather);
    if (status == 0) {
        mapping = leader == team->rank ? mapping : map_segment(&cards[leader].file, hosts->segment_size);
        mine->can_share = mapping != NULL;
        status = collective_run_chain(gather);
    }
    close_descriptor(&file);
    if (status == 0 && all_can_share(cards, team->size)) {
        hosts->segment = mapping;
        lay_out(hosts, team, cards);
    } else if (mapping) {
        munmap(mapping, hosts->segment_size);
    }
    return status;
}

static struct hosts *allocate(size_t size)
{
    struct hosts *hosts = malloc(sizeof *hosts + (6 * size + 1) * sizeof(int));
    int *lists = hosts ? (int *)(hosts + 1) : NULL;
    if (hosts)
        *hosts = (struct hosts){.members = lists,
                                .positions = lists + size,
                                .host_of = lists + 2 * size,
                                .leaders = lists + 3 * size,
                                .heads = lists + 4 * size,
                                .starts = lists + 5 * size};
    return hosts;
}

int hosts_learn(struct btl_team *team, struct hosts **learnt)
{
    const struct shared_state *shared = team->home->context->worker.shared;
    struct hosts *hosts = allocate((size_t)team->size);
    struct btl_chain *gather = NULL;
    int status = hosts ? collective_create_chain(team, &gather) : fail_memory();
    struct card *cards = status < 0 ? NULL : chain_buffer(gather, ((size_t)team->size + 1) * sizeof *cards);
    if (cards)
        schedule_allgather(gather, &(struct collective){ALLGATHER, cards + team->size, cards, .count = sizeof *cards});
    if (cards && (status = chain_check(gather)) == 0) {
        struct card *mine = cards + team->size;
        *mine =
            (struct card){shared->peers.self->address.host, team->rank, .can_share = shared->links[LINK_LOCAL] != NULL};
        if ((status = collective_run_chain(&gather)) == 0) {
            sort_by_host(hosts, team, cards);
            if (hosts->count < team->size && all_can_share(cards, team->size))
                status = share(hosts, team, &gather, mine, cards);
        }
        if (status < 0)
            team_give_up(team, status);
    }
    if (gather)
        chain_destroy(gather);
    if (!cards || status < 0)
        hosts_free(hosts);
    else
        *learnt = hosts;
    return cards ? status : fail_memory();
}
