/* Learning where a team's members run, and giving those of one host a segment of shared memory. */
#include "collective/hosts.h"
#include "link/local/local.h"
#include <stdlib.h>
#include <sys/mman.h>

/* What each member tells the others. They gather these three times: for the hosts, the files, and the outcome. */
struct card {
    uint64_t host;
    int32_t member;
    int32_t can_share;
    struct far_file file; /* a leader's */
};

void hosts_free(struct hosts *hosts)
{
    if (hosts && hosts->segment)
        munmap(hosts->segment, hosts->segment_size);
    if (hosts && hosts->chain)
        chain_destroy(hosts->chain);
    free(hosts);
}

static int compare_cards(const void *left, const void *right)
{
    const struct card *a = left, *b = right;
    return a->host == b->host ? a->member - b->member : a->host < b->host ? -1 : 1;
}

static void sort_by_host(struct hosts *hosts, struct card *cards, int size)
{
    qsort(cards, (size_t)size, sizeof *cards, compare_cards);
    for (int position = 0; position < size; position++) {
        if (position == 0 || cards[position].host != cards[position - 1].host)
            hosts->starts[hosts->count++] = position;
        hosts->members[position] = cards[position].member;
        hosts->positions[cards[position].member] = position;
        hosts->host_of[cards[position].member] = hosts->count - 1;
    }
    hosts->starts[hosts->count] = size;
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
static int share(struct hosts *hosts, const struct btl_team *team, struct btl_chain **gather, struct card *mine,
                 const struct card *cards)
{
    int host = hosts->host_of[team->rank], leader = hosts_leader(hosts, host);
    void *mapping = NULL;
    hosts->segment_size = segment_size_for(hosts_size(hosts, host));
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
    if (status == 0 && all_can_share(cards, team->size))
        hosts->segment = mapping;
    else if (mapping)
        munmap(mapping, hosts->segment_size);
    return status;
}

static struct hosts *allocate(size_t size)
{
    struct hosts *hosts = malloc(sizeof *hosts + (4 * size + 1) * sizeof(int));
    int *lists = hosts ? (int *)(hosts + 1) : NULL;
    if (hosts)
        *hosts = (struct hosts){
            .members = lists, .positions = lists + size, .host_of = lists + 2 * size, .starts = lists + 3 * size};
    return hosts;
}

int hosts_learn(struct btl_team *team, struct hosts **learnt)
{
    const struct shared_state *shared = &team->job->module->shared;
    struct hosts *hosts = allocate((size_t)team->size);
    struct btl_chain *gather = NULL;
    int status = hosts ? collective_create_chain(team, &gather) : fail_memory();
    struct card *cards = status < 0 ? NULL : chain_buffer(gather, ((size_t)team->size + 1) * sizeof *cards);
    if (cards)
        schedule_allgather(gather,
                           &(struct collective){.source = cards + team->size, .result = cards, .count = sizeof *cards});
    if (cards && (status = chain_check(gather)) == 0) {
        struct card *mine = cards + team->size;
        *mine = (struct card){shared->peers.self->address.host, team->rank, shared->links[LINK_LOCAL] != NULL, {0}};
        if ((status = collective_run_chain(&gather)) == 0) {
            sort_by_host(hosts, cards, team->size);
            if (hosts->count < team->size && all_can_share(cards, team->size))
                status = share(hosts, team, &gather, mine, cards);
        }
        if (status < 0)
            collective_give_up(team, status);
    }
    if (gather)
        chain_destroy(gather);
    if (!cards || status < 0)
        hosts_free(hosts);
    else
        *learnt = hosts;
    return cards ? status : fail_memory();
}
