/* A link's rails. Each rail is a fabric_link of its own, with its own domain, and the first stands for all:
 * its ports arm, tidy and close the others' too, and carry their names. Routes belong to one rail, so sending costs
 * nothing more. */
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <stdlib.h>

#define SIBLINGS_FOREACH(first, sibling)                                                      \
    for (unsigned rail_ = 0; rail_ < fabric_link_of((first)->port.link)->rail_count; rail_++) \
        if (((sibling) = (first)->siblings[rail_]) != NULL)

int rails_arm(struct link_port *base)
{
    struct fabric_port *first = fabric_port_of(base), *port;
    SIBLINGS_FOREACH(first, port)
        if (fabric_arm(port) < 0)
            return -EAGAIN;
    return 0;
}

/* These errors name no peer and no request. Whatever they have lost, a channel will miss. */
static void drain_events(const struct fabric_link *fabric)
{
    for (struct fi_eq_err_entry entry = {0}; fi_eq_readerr(fabric->events, &entry, 0) > 0;
         entry = (struct fi_eq_err_entry){0})
        log_print(LOG_WARN, "%s reports an error of its own: %s (%d)", provider_of(fabric->info),
                  fi_strerror(abs(entry.err)), entry.prov_errno);
}

static int tidy(struct fabric_port *port)
{
    const struct fabric_link *fabric = fabric_link_of(port->port.link);
    if (fabric->events)
        drain_events(fabric);
    return port->connections.listener ? listener_tidy(port) : 0;
}

int rails_tidy(struct link_port *base)
{
    struct saved_error first = {0};
    struct fabric_port *port;
    SIBLINGS_FOREACH(fabric_port_of(base), port)
        error_save_first(&first, tidy(port));
    return error_take(&first);
}

void rails_close_ports(struct link_port *base)
{
    struct fabric_port *first = fabric_port_of(base);
    close_descriptor(&first->joint_descriptor);
    for (unsigned rail = fabric_link_of(base->link)->rail_count; rail-- > 0;)
        if (first->siblings[rail])
            fabric_close_port(first->siblings[rail]);
}

static void deliver_to_first(void *first, const void *packet, size_t size)
{
    const struct link_port *port = first;
    port->deliver(port->owner, packet, size);
}

/* Returns one descriptor for the queues of all rails, or -1 if one of them has none. */
static int join_descriptors(const struct fabric_port *first)
{
    const struct fabric_port *port;
    int descriptors[LINK_MAX_RAILS];
    size_t count = 0;
    SIBLINGS_FOREACH(first, port)
        descriptors[count++] = port->queue_descriptor;
    return descriptors_join(descriptors, count);
}

void rails_join_ports(struct fabric_port *first)
{
    const struct fabric_link *lead = fabric_link_of(first->port.link);
    struct link_port *last = &first->port;
    if (first->tried_rails == lead->rail_count)
        return;
    while (last->next_rail)
        last = last->next_rail;
    /* A context goes on without a rail whose address has gone since the module was opened. */
    for (unsigned rail; (rail = first->tried_rails) < lead->rail_count; first->tried_rails++) {
        if (rail_open_port(lead->rails[rail], first->index, &first->siblings[rail]) == 0) {
            last = last->next_rail = &first->siblings[rail]->port;
            port_set_receiver(last, deliver_to_first, &first->port);
        } else {
            log_print(LOG_WARN, "context %u goes without %s: %s", first->index,
                      lead->rails[rail]->info->domain_attr->name, error_cause());
        }
    }
    /* The earlier descriptor is closed last, so that the port's user sees another number. */
    int earlier = first->joint_descriptor;
    first->port.descriptor = first->joint_descriptor = join_descriptors(first);
    close_descriptor(&earlier);
    name_rails(first);
}
