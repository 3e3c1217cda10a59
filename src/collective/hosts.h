/* Collectives that know the hosts. At its first blocking collective a team learns where its members run. From then on
 * they pass bytes through a board on each host, and one leader for each host talks to the others by a chain.
 *
 * On a host with many members, a few bytes go through a tree of two levels: groups that share a cache or a NUMA node,
 * and the first members of those groups. */
#pragma once
#include "collective/board.h"

struct hosts {
    int count;
    int *members;     /* the team, sorted by host and then by group; each host's first member is its leader */
    int *positions;   /* of each member in `members` */
    int *starts;      /* where each host begins in `members`, and one more for the end */
    int *host_of;     /* by member */
    int *leaders;     /* by host, as ranks of the team's home */
    int *heads;       /* the first member of each of our host's groups */
    int largest;      /* the most members on a host */
    bool is_in_order; /* `members` is in the order of ranks */

    void *segment; /* our host's shared memory; NULL on every member if any has none */
    size_t segment_size;
    struct board all;
    struct board pair;         /* on a host of two, for a barrier and the smallest allreduce */
    struct board group, upper; /* the tree; `upper.size` counts the groups, and is 0 where there is none */

    struct kept_chain among_leaders;
    int stand_in;  /* the root that led its host in that chain */
    char *scratch; /* a leader's */
    size_t scratch_size;
};

/* hosts.c. All members call it together. After -ENOMEM with `*learnt` NULL, nothing has been sent. */
int hosts_learn(struct btl_team *team, struct hosts **learnt);
void hosts_free(struct hosts *hosts);

/* levels.c. Every member gets the same answer. */
bool hosts_take(const struct hosts *hosts, const struct collective *collective);
/* An error leaves the members out of step. */
int hosts_run(struct hosts *hosts, const struct collective *collective);

/* What a team keeps from one blocking collective to the next. */
struct cached {
    struct team_cache cache;
    struct kept_chain kept;
    struct hosts *hosts;
};

/* Returns NULL until the team has learnt them. */
static inline struct hosts *hosts_of(const struct btl_team *team)
{
    return team->cache ? ((const struct cached *)team->cache)->hosts : NULL;
}

static inline int hosts_size(const struct hosts *hosts, int host)
{
    return hosts->starts[host + 1] - hosts->starts[host];
}

static inline int hosts_leader(const struct hosts *hosts, int host)
{
    return hosts->members[hosts->starts[host]];
}
