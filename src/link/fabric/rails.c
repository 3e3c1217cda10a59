/* A link with several rails. Each rail is a fabric_link of its own, with its own domain, and the first stands for all:
 * its ports arm, tidy and close the others' too, and carry their names. Routes belong to one rail, so sending costs
 * nothing more. */
#include "base/log.h"
#include "link/fabric/fabric.h"

#define SIBLINGS_FOREACH(first, sibling)                                                      \
    for (unsigned rail_ = 0; rail_ < fabric_link_of((first)->port.link)->rail_count; rail_++) \
        if (((sibling) = (first)->siblings[rail_]) != NULL)

static int arm_rails(struct link_port *base)
{
    struct fabric_port *first = fabric_port_of(base), *port;
    SIBLINGS_FOREACH(first, port)
        if (fabric_arm(&port->port) < 0)
            return -EAGAIN;
    return 0;
}

static int tidy_rails(struct link_port *base)
{
    struct saved_error first = {0};
    struct fabric_port *port;
    SIBLINGS_FOREACH(fabric_port_of(base), port)
        error_save_first(&first, fabric_tidy(&port->port));
    return error_take(&first);
}

static void close_rails(struct link_port *base)
{
    struct fabric_port *first = fabric_port_of(base);
    close_descriptor(&base->descriptor);
    for (unsigned rail = fabric_link_of(base->link)->rail_count; rail-- > 0;)
        if (first->siblings[rail])
            fabric_close_port(&first->siblings[rail]->port);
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

static struct link_ops rails_ops;

static void make_ops(void)
{
    rails_ops = fabric_ops;
    rails_ops.arm = arm_rails;
    rails_ops.tidy = tidy_rails;
    rails_ops.close_port = close_rails;
}

void rails_join_ports(struct fabric_port *first)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct fabric_link *lead = fabric_link_of(first->port.link);
    struct link_port *last = &first->port;
    if (first->joined_rails >= lead->rail_count || lead->rail_count == 1)
        return;
    pthread_once(&once, make_ops);
    /* A context goes on without a rail whose address has gone since the module was opened. */
    for (unsigned rail = 1; rail < lead->rail_count; rail++) {
        if (rail_open_port(lead->rails[rail], first->index, &first->siblings[rail]) == 0) {
            last = last->next_rail = &first->siblings[rail]->port;
            port_set_receiver(last, deliver_to_first, &first->port);
        } else {
            log_print(LOG_WARN, "context %u goes without %s: %s", first->index,
                      lead->rails[rail]->info->domain_attr->name, error_cause());
        }
    }
    first->joined_rails = lead->rail_count;
    first->port.ops = &rails_ops;
    first->port.descriptor = join_descriptors(first);
    name_rails(first);
}
