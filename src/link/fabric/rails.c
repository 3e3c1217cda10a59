/* A link with several rails. Each rail is a fabric_link of its own, with its own domain, and the first stands for all:
 * its ports poll the others' too, and carry their names. Routes belong to one rail, so sending costs nothing more. */
#include "base/clock.h"
#include "base/log.h"
#include "link/fabric/fabric.h"
#include <sys/epoll.h>

/* A rail is polled at every turn for this long after its latest event. */
#define WARM_TIME (50 * MILLISECOND)

/* Each poll may cost a system call, so the other rails are polled only at every so many turns. */
enum { COLD_POLLS = 32 };

#define SIBLINGS_FOREACH(first, sibling)                                                      \
    for (unsigned rail_ = 0; rail_ < fabric_link_of((first)->port.link)->rail_count; rail_++) \
        if (((sibling) = (first)->siblings[rail_]) != NULL)

static int poll_rails(struct link_port *base)
{
    struct fabric_port *first = fabric_port_of(base), *port;
    uint64_t now = clock_coarse();
    bool polls_all = now != first->all_polled_at || ++first->polls % COLD_POLLS == 0;
    int count = 0;
    first->all_polled_at = now;
    SIBLINGS_FOREACH(first, port) {
        int events = polls_all || now - port->warmed_at < WARM_TIME ? fabric_poll(&port->port) : 0;
        if (events)
            port->warmed_at = now;
        count += events;
    }
    return count;
}

static int arm_rails(struct link_port *base)
{
    struct fabric_port *first = fabric_port_of(base), *port;
    first->all_polled_at = 0;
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

static void signal_to_first(void *first, uint64_t signal)
{
    const struct link_port *port = first;
    port->take_signal(port->owner, signal);
}

/* Returns one descriptor for the queues of all rails, or -1 if one of them has none. */
static int join_descriptors(const struct fabric_port *first)
{
    const struct fabric_port *port;
    int epoll = first->queue_descriptor < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);
    SIBLINGS_FOREACH(first, port)
        if (epoll >= 0 &&
            epoll_ctl(epoll, EPOLL_CTL_ADD, port->queue_descriptor, &(struct epoll_event){.events = EPOLLIN}) < 0)
            close_descriptor(&epoll);
    return epoll;
}

static struct link_ops rails_ops;

static void make_ops(void)
{
    rails_ops = fabric_ops;
    rails_ops.poll = poll_rails;
    rails_ops.arm = arm_rails;
    rails_ops.tidy = tidy_rails;
    rails_ops.close_port = close_rails;
}

void rails_join_ports(struct fabric_port *first, unsigned index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct fabric_link *lead = fabric_link_of(first->port.link);
    pthread_once(&once, make_ops);
    /* A context goes on without a rail whose address has gone since the module was opened. */
    for (unsigned rail = 1; rail < lead->rail_count; rail++) {
        if (rail_open_port(lead->rails[rail], index, &first->siblings[rail]) == 0)
            port_set_receiver(&first->siblings[rail]->port, deliver_to_first, signal_to_first, &first->port);
        else
            log_print(LOG_WARN, "context %u goes without %s: %s", index, lead->rails[rail]->info->domain_attr->name,
                      error_cause());
    }
    first->port.ops = &rails_ops;
    first->port.descriptor = join_descriptors(first);
    name_rails(first);
}
