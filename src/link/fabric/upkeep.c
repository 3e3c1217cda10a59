/* A port's housekeeping. */
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <stdlib.h>

/* These errors name no peer and no request. Whatever they have lost, a channel will miss. */
static void drain_events(const struct fabric_link *fabric)
{
    for (struct fi_eq_err_entry entry = {0}; fi_eq_readerr(fabric->events, &entry, 0) > 0;
         entry = (struct fi_eq_err_entry){0})
        log_print(LOG_WARN, "%s reports an error of its own: %s (%d)", provider_of(fabric->info),
                  fi_strerror(abs(entry.err)), entry.prov_errno);
}

int fabric_tidy(struct link_port *base)
{
    struct fabric_port *port = fabric_port_of(base);
    const struct fabric_link *fabric = fabric_link_of(base->link);
    if (fabric->events)
        drain_events(fabric);
    return port->connections.listener ? listener_tidy(port) : 0;
}
