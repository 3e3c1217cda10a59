/* A fabric that leads nowhere. It touches every local byte that it is given, so that ASan checks the ranges. */
#include "base/error.h"
#include "link/link.h"
#include "support.h"
#include <stdlib.h>

enum { PACKET = 1024 + PACKET_OVERHEAD, LARGEST_TRANSFER = 64 << 10, RAILS = 2 };

bool void_link_is_fabric;

static void touch(const void *bytes, size_t size)
{
    static char copy[LARGEST_TRANSFER];
    explicit_bzero(memcpy(copy, bytes, size), 1);
}

static void close_link(struct link *link)
{
    free(link);
}

static int open_port(struct link *link, unsigned index, struct link_port **port)
{
    if (!(*port = malloc(sizeof **port)))
        return fail_memory();
    **port = (struct link_port){.ops = link->ops, .link = link, .descriptor = -1, .name_size = 1, .name = {index}};
    return 0;
}

static void close_port(struct link_port *port)
{
    free(port);
}

static int find_nothing(struct link_port *port)
{
    (void)port;
    return 0;
}

/* The rails pair up, so the crossed ways are those that only a hello can add. */
static int list_ways(struct link_port *port, const void *name, size_t name_size, struct link_way ways[LINK_MAX_WAYS])
{
    (void)port, (void)name, (void)name_size;
    for (unsigned rail = 0; rail < RAILS; rail++)
        ways[rail] = (struct link_way){rail, rail};
    return RAILS;
}

static void cut(struct link_route *route)
{
    (void)route;
}

static int connect_route(struct link_port *port, const void *name, size_t name_size, struct link_way way,
                         struct link_route **route)
{
    touch(name, name_size);
    if (name_size != port->name_size || way.ours >= RAILS || way.theirs >= RAILS)
        return fail(-EINVAL, "the name does not fit");
    if (!(*route = malloc(sizeof **route)))
        return fail_memory();
    **route = (struct link_route){.ops = port->ops,
                                  .link = port->link,
                                  .port = port,
                                  .our_nic = way.ours,
                                  .their_nic = way.theirs,
                                  .transfers = true};
    return 0;
}

static void disconnect(struct link_route *route)
{
    free(route);
}

static int tidy(struct link_port *port)
{
    (void)port;
    return 0;
}

static enum link_evidence probe(struct link_route *route, bool suspect)
{
    (void)route, (void)suspect;
    return LINK_UNKNOWN;
}

static int inject(void *route, unsigned stream, const void *packet, size_t size)
{
    (void)route, (void)stream;
    if (size > PACKET)
        abort();
    touch(packet, size);
    return 0;
}

/* Its presence marks a fabric. Every packet fits an injection, and no target awaits one's leaving. */
static int send_never(struct link_route *route, const void *packet, size_t size, struct link_memory *memory,
                      struct link_request *request)
{
    (void)route, (void)packet, (void)size, (void)memory, (void)request;
    abort();
}

static int write_away(struct link_route *route, const struct link_transfer *transfer, struct link_request *request)
{
    (void)route, (void)request;
    touch(transfer->local, transfer->size);
    return LINK_DONE;
}

static int read_zeroes(struct link_route *route, const struct link_transfer *transfer, struct link_request *request)
{
    (void)route, (void)request;
    memset(transfer->local, 0, transfer->size);
    return LINK_DONE;
}

static int move_list(struct link_route *route, bool writes, const struct iovec *here, const struct iovec *there,
                     size_t count, const struct link_grant *grant)
{
    (void)route, (void)there, (void)grant;
    for (size_t i = 0; i < count; i++)
        writes ? touch(here[i].iov_base, here[i].iov_len) : (void)memset(here[i].iov_base, 0, here[i].iov_len);
    return LINK_DONE;
}

static int register_memory(struct link *link, struct link_port *only, void *base, size_t size, unsigned access,
                           struct link_memory **memory)
{
    (void)link, (void)only, (void)base, (void)size, (void)access;
    return (*memory = malloc(1)) ? 0 : fail_memory();
}

static void deregister_memory(struct link_memory *memory)
{
    free(memory);
}

static void grant(const struct link_memory *memory, struct link_grant *grant)
{
    (void)memory;
    grant->fabric_key = grant->fabric_origin = 0;
    grant->rails = (1U << RAILS) - 1;
}

static void adopt(struct link_port *port, struct link_route *route, const struct link_connection *connection,
                  bool is_opening)
{
    (void)port, (void)route, (void)connection, (void)is_opening;
}

static struct link_ops ops = {
    .close = close_link,
    .open_port = open_port,
    .close_port = close_port,
    .poll = find_nothing,
    .arm = find_nothing,
    .connect = connect_route,
    .disconnect = disconnect,
    .tidy = tidy,
    .list_ways = list_ways,
    .adopt = adopt,
    .cut = cut,
    .probe = probe,
    .inject = inject,
    .write = write_away,
    .read = read_zeroes,
    .move_list = move_list,
    .register_memory = register_memory,
    .deregister_memory = deregister_memory,
    .grant = grant,
};

int fabric_link_open(const struct fabric_wish *wish, struct link **link, struct fabric_facts *facts)
{
    (void)wish;
    ops.send = void_link_is_fabric ? send_never : NULL;
    if (!(*link = malloc(sizeof **link)))
        return fail_memory();
    **link = (struct link){.ops = &ops,
                           .name = "fabric",
                           .max_packet = PACKET,
                           .long_packet = PACKET,
                           .max_inject = PACKET,
                           .loses_packets = true,
                           .max_transfer = LARGEST_TRANSFER,
                           .gather = PACKET,
                           .target_polls = true};
    *facts = (struct fabric_facts){.provider = "void", .domain = "void", .family = 1};
    return 0;
}

int fabric_link_list(const struct fabric_wish *wish, btl_provider_visitor visit, void *data)
{
    (void)wish, (void)visit, (void)data;
    return 0;
}

bool fabric_provider_is_named(const struct params *params)
{
    (void)params;
    return true;
}

void fabric_adopt_socket(int socket)
{
    (void)socket;
}

const char *fabric_family_name(uint32_t family)
{
    return family == 1 ? "void" : NULL;
}

bool fabric_family_is_host_only(uint32_t family)
{
    (void)family;
    return false;
}

int fabric_link_widen(const struct fabric_wish *wish, struct link *link)
{
    (void)wish;
    (void)link;
    return 0;
}

void fabric_port_widen(struct link_port *port)
{
    (void)port;
}

int absent_link_open(const struct params *params, struct link **link, struct fabric_facts *facts)
{
    return fabric_link_open(&(struct fabric_wish){.params = params}, link, facts);
}
