#include "channel/shared.h"
#include "base/log.h"
#include "base/random.h"
#include "channel/budget.h"
#include <sys/prctl.h>
#include <sys/sysinfo.h>

static int open_link(struct shared_state *shared, const struct fabric_wish *wish, bool is_absent,
                     struct fabric_facts *facts)
{
    struct link *link = NULL;
    int status = is_absent ? absent_link_open(wish->params, &link, facts) : fabric_link_open(wish, &link, facts);
    if (status < 0)
        return status;
    shared->absent = is_absent ? link : shared->absent;
    shared->links[LINK_FABRIC] = link;
    return 0;
}

static int open_local(struct shared_state *shared)
{
    struct link *local = NULL;
    int status = local_link_open(&shared->params, shared->links[LINK_FABRIC]->max_packet, shared->threads, &local);
    shared->links[LINK_LOCAL] = local;
    if (status == 0 || shared->params.local == TRI_ON)
        return status;
    log_print(LOG_WARN, "no local link: %s", error_cause());
    return 0;
}

/* Peers open a process's inbox through /proc, which shows them nothing of one that cannot be dumped. */
int shared_open(struct shared_state *shared, const struct fabric_wish *wish, struct fabric_facts *facts)
{
    const struct params *params = &shared->params;
    shared->params = *wish->params;
    shared->threads = wish->threads;
    shared->token = random_draw();
    shared_set_reader(shared, LANE_RESULT, RECORD_LEASE, lease_read);
    shared_set_reader(shared, LANE_RESULT, RECORD_REFUND, budget_read_refund);
    shared_set_reader(shared, LANE_OPERATION, RECORD_REFUND, budget_read_refund);
    bool is_named = fabric_provider_is_named(params);
    bool wants_local = params->local == TRI_ON || (params->local == TRI_AUTO && !is_named);
    bool does_without = wish->one_host && wants_local && !is_named && !*params->interface &&
                        params->atomics != ATOMICS_NATIVE && wish->senders <= LOCAL_MAX_SENDERS &&
                        prctl(PR_GET_DUMPABLE) == 1;
    int status = open_link(shared, wish, does_without, facts);
    if (status == 0 && wants_local)
        status = open_local(shared);
    if (status == 0 && does_without && !shared->links[LINK_LOCAL])
        status = open_link(shared, wish, false, facts);
    if (status < 0)
        return status;
    shared->cores = (unsigned)get_nprocs();
    params_settle(&shared->params, shared->links[LINK_FABRIC]->is_over_tcp || shared->links[LINK_FABRIC]->connects);
    shared->max_eager = shared->links[LINK_FABRIC]->max_packet - PACKET_OVERHEAD;
    return 0;
}

int shared_open_fabric(struct shared_state *shared, const struct fabric_wish *wish, struct fabric_facts *facts)
{
    struct params params = shared->params;
    struct fabric_wish late = *wish;
    params.max_eager = shared->max_eager;
    late.params = &params;
    if (shared->links[LINK_FABRIC] != shared->absent)
        return fabric_link_widen(&late, shared->links[LINK_FABRIC]);
    int status = open_link(shared, &late, false, facts);
    if (status == 0)
        registry_set_fabric(&shared->registry, shared->links[LINK_FABRIC]);
    return status;
}

void shared_close(struct shared_state *shared)
{
    registry_close(&shared->registry);
    peers_close(&shared->peers);
    for (size_t kind = LINK_KINDS; kind-- > 0;)
        if (shared->links[kind] && shared->links[kind] != shared->absent)
            shared->links[kind]->ops->close(shared->links[kind]);
    if (shared->absent)
        shared->absent->ops->close(shared->absent);
}
