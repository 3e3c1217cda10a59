#include "channel/shared.h"
#include "base/log.h"
#include "base/random.h"
#include "channel/results.h"

int shared_open(struct shared_state *shared, const struct fabric_wish *match, struct fabric_facts *facts)
{
    const struct params *params = &shared->params;
    shared->params = *match->params;
    shared->threads = match->threads;
    shared->token = random_draw();
    results_register(shared);

    int status = fabric_link_open(match, &shared->links[LINK_FABRIC], facts);
    if (status < 0)
        return status;
    params_settle(&shared->params, shared->links[LINK_FABRIC]->tells_death);
    size_t max_packet = shared->links[LINK_FABRIC]->max_packet;
    shared->max_eager = max_packet - PACKET_OVERHEAD;
    if (params->local == TRI_OFF || (params->local == TRI_AUTO && fabric_provider_is_named(params)))
        return 0;
    status = local_link_open(params, max_packet, shared->threads, &shared->links[LINK_LOCAL]);
    if (status == 0 || params->local == TRI_ON)
        return status;
    log_print(LOG_WARN, "no local link: %s", error_cause());
    return 0;
}

void shared_close(struct shared_state *shared)
{
    registry_close(&shared->registry);
    peers_close(&shared->peers);
    for (size_t kind = LINK_KINDS; kind-- > 0;)
        if (shared->links[kind])
            shared->links[kind]->ops->close(shared->links[kind]);
}
