/* Collectives that know the host. A team that keeps making blocking collectives learns where its members run. From then
 * on the small ones go through shared memory within a host, and between one leader for each host. */
#pragma once
#include "collective/collective.h"

struct hosts {
    int count;
    int *members;   /* the team, sorted by host; each host's first member is its leader */
    int *positions; /* of each member in `members` */
    int *starts;    /* where each host begins in `members`, and one more for the end */
    int *host_of;   /* by member */

    struct segment *segment; /* our host's shared memory; NULL on every member if any has none */
    size_t segment_size;
    uint64_t round;

    /* The leaders' allgather, for blocks of `block` bytes in the order of `members`. */
    struct btl_chain *chain;
    size_t block;
    char *blocks;
};

/* hosts.c. All members call it together. After -ENOMEM with `*learnt` NULL, nothing has been sent. */
int hosts_learn(struct btl_team *team, struct hosts **learnt);
void hosts_free(struct hosts *hosts);

/* segment.c */
size_t segment_size_for(int local_members);
bool segment_takes(const struct hosts *hosts, const struct btl_team *team, const struct collective *collective);
int segment_run(struct hosts *hosts, struct btl_team *team, const struct collective *collective);

/* blocking.c. Returns NULL until the team has learnt them. */
const struct hosts *hosts_of(const struct btl_team *team);

static inline int hosts_size(const struct hosts *hosts, int host)
{
    return hosts->starts[host + 1] - hosts->starts[host];
}

static inline int hosts_leader(const struct hosts *hosts, int host)
{
    return hosts->members[hosts->starts[host]];
}
