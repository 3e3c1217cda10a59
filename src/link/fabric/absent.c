/* The link that stands in for the fabric while libfabric has not been started. */
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <glob.h>
#include <stdlib.h>

static void close_link(struct link *link)
{
    free(link);
}

static int open_no_port(struct link *link, unsigned index, struct link_port **port)
{
    (void)link;
    (void)index;
    *port = NULL;
    return 0;
}

/* Peers must agree on the size of a packet, and some may have started libfabric. So we go by the host's devices. */
static const struct quirks *likely_provider(void)
{
    static const char *const signs[][2] = {{"/sys/class/cxi/*", "cxi"},
                                           {"/sys/bus/pci/drivers/efa/*:*", "efa"},
                                           {"/sys/class/infiniband/hfi1*", "opx"},
                                           {"/sys/class/infiniband/*", "verbs"}};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        glob_t devices;
        bool is_found = glob(signs[i][0], 0, NULL, &devices) == 0;
        globfree(&devices);
        if (is_found)
            return quirks_of(signs[i][1]);
    }
    return quirks_of("tcp");
}

int absent_link_open(const struct params *params, struct link **link, struct fabric_facts *facts)
{
    static const struct link_ops ops = {.close = close_link, .open_port = open_no_port};
    const struct quirks *quirks = likely_provider();
    if (!(*link = malloc(sizeof **link)))
        return fail_memory();
    **link =
        (struct link){.ops = &ops,
                      .max_packet = params->max_eager == PARAM_UNSET ? quirks->packet
                                                                     : round_up(params->max_eager, 8) + PACKET_OVERHEAD,
                      .unsafe_reads = true,
                      .unsafe_writes = true,
                      .connects = has_own_queue_pairs(quirks),
                      .is_over_tcp = quirks->over_sockets,
                      .is_confined = true};
    (*link)->long_packet = (*link)->max_packet * (quirks->over_sockets ? LONG_PACKET_FACTOR : 1);
    log_print(LOG_INFO, "only the local link is open, since every peer is on this host");
    *facts = (struct fabric_facts){.provider = "local", .domain = ""};
    return 0;
}
