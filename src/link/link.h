/* A link moves packets and RMA: libfabric, or shared memory to a peer on this host.
 *
 * It promises little. A packet arrives whole or not at all, in any order; a write that completes is visible. Order,
 * resending, flow control, and the checking of keys are built above. A port and its routes belong to one context; the
 * link's own calls are safe from any thread. */
#pragma once
#include "base/params.h"
#include "base/times.h"
#include "base/util.h"
#include <btl/module.h>

enum {
    LINK_NAME_MAX = 255,
    LINK_MAX_PORTS = 256,
    /* A rail is one address of one NIC, and a way leads from a rail of ours to one of a peer's. */
    LINK_MAX_RAILS = 8,
    LINK_MAX_WAYS = 12,
    LINK_NO_RAIL = 0xff,
    /* Where the provider chooses keys, a key has room for those of this many rails beyond the first. */
    LINK_RAIL_KEYS = 3,
    LINK_MAX_LIST = 64,
    LINK_TEXT_SIZE = 64,
    /* A packet that a handler is reading may hold up its own stream, but not the other. */
    LINK_STREAMS = 2,
    /* A transfer's result when it needed no request. */
    LINK_DONE = 1,
};

enum link_access {
    LINK_SOURCE = 1 << 0,
    LINK_SINK = 1 << 1,
    LINK_REMOTE_READ = 1 << 2,
    LINK_REMOTE_WRITE = 1 << 3,
};

struct link_memory;

/* Something posted. The link owns it until it calls `done`, from poll, with error_cause set if `status` is not 0. */
struct link_request {
    void *scratch[8]; /* the provider's, for FI_CONTEXT2 */
    void (*done)(struct link_request *request, int status);
    uint64_t notes[5]; /* the link's */
};

static inline struct link_request *request_calling(struct link_request *request,
                                                   void (*done)(struct link_request *request, int status))
{
    request->done = done;
    return request;
}

/* The part of a key that links read. */
struct __attribute__((packed, may_alias)) link_grant {
    uint64_t id;
    uint64_t generation; /* the address of a word in the owner that equals `id` while the region lives */
    uint64_t fabric_key;
    uint64_t fabric_origin;             /* the virtual address that the provider calls 0 */
    uint32_t rails;                     /* a bit for each of the owner's rails that has the region */
    uint32_t rail_keys[LINK_RAIL_KEYS]; /* from the second rail on; where we choose keys, `fabric_key` serves all */
};

/* The numbers of two rails. The local link has no rails, and says LINK_NO_RAIL. */
struct link_way {
    uint8_t ours, theirs;
};

struct link_transfer {
    void *local;
    size_t size;
    struct link_memory *memory; /* covers `local` where the link needs descriptors */
    uint64_t address;
    const struct link_grant *grant;
};

/* The bytes at `local` of a link_transfer that is an atomic. */
struct link_operands {
    uint64_t operand, expected, result;
};

struct link_atomic {
    enum btl_op op;
    enum btl_type type;
    bool compares;
};

struct link {
    const struct link_ops *ops;
    const char *name;
    size_t max_packet;
    size_t long_packet; /* what a packet of large records may grow to; at least max_packet */
    size_t max_inject;
    size_t max_transfer;
    size_t gather;          /* the size at which packing stops paying */
    bool target_polls;      /* RMA waits for the target's progress, or costs more than a packet */
    bool needs_descriptors; /* local buffers must be registered */
    bool admits;            /* only our own user can send to it, so a packet's first word, its token, is left out */
    bool has_rings; /* a packet can be built where the peer reads it, and sent before the welcome; see local/write.h */
    bool unsafe_reads;  /* gets must go by record */
    bool unsafe_writes; /* and so must puts */
    bool loses_packets; /* a connection can break, and then what was on its way is gone */
    bool connects;      /* it owns its connections: it can cut one, and reports its loss */
    bool is_over_tcp;   /* the kernel rides out an outage beneath it */
    bool bars_leases;   /* more packets for one peer would take the room of all others */
    bool pins;
    bool keys_linger;      /* a key may reach more than was registered, and work after deregister_memory */
    bool writers_can_read; /* LINK_REMOTE_WRITE lets a peer read too */
    bool is_confined;      /* it has no port on a NIC, until fabric_link_widen */
    bool single_target;    /* port 0 is the target of all RMA */
    unsigned atomics;      /* the BTL_ATOMIC_* types for which it has every operation */
    bool atomics_poll;     /* they wait for the target's progress */

    void *heap_start; /* a cache line there belongs to no region; NULL with no heap that peers can map */

    /* Set by the cache. Gives up a registration that is idle, and returns whether there was one. */
    bool (*evict)(void *cache);
    void *cache;
};

static inline bool link_is_exhausted(int status)
{
    return status == -ENOMEM || status == -ENOSPC || status == -EIO;
}

/* If a registration that the cache did not make has failed for want of room, evicts one of the cache's. Returns whether
 * to try again. */
static inline bool link_evict_for_retry(const struct link *link, int status)
{
    return link_is_exhausted(status) && link->evict && link->evict(link->cache);
}

/* The cache calls this, so that the link can ask it for room. */
static inline void link_set_evictor(struct link *link, bool (*evict)(void *cache), void *cache)
{
    link->evict = evict;
    link->cache = cache;
}

/* Borrows an arriving packet, aligned to 8, and may poll again meanwhile. A size of 0 stands for a damaged packet. */
typedef void (*link_receiver)(void *owner, const void *packet, size_t size);

/* One context's queues. */
struct link_port {
    const struct link_ops *ops;
    struct link *link;
    link_receiver deliver;
    void *owner;                   /* the first argument of `deliver` */
    int descriptor;                /* readable after `arm` when there is work; -1 if the link cannot tell */
    struct link_port *next_rail;   /* the same context's port on another rail, which is polled by itself */
    uint64_t polled_at, active_at; /* when it was last polled, and last had an event or sent something */
    _Atomic uint64_t *presence;    /* on the local link: when it was last polled, where its peers see that */
    bool has_sent;                 /* since it was last told the time */
    uint8_t name_size;
    uint8_t name[LINK_NAME_MAX];
};

static inline void port_set_receiver(struct link_port *port, link_receiver deliver, void *owner)
{
    port->deliver = deliver;
    port->owner = owner;
}

/* Whether a probe tells at once if the peer's host answers, whatever the peer is doing. */
static inline bool link_sees_host(const struct link *link)
{
    return link->connects && link->is_over_tcp;
}

/* What a greeting says of the connection that carries it. It is all zero unless the link `connects`. */
struct link_connection {
    uint64_t id;    /* random, and so known only to the two ends */
    uint64_t route; /* random too, and the same for all of the sending route's life */
    uint64_t epoch; /* the highest among the connections that the route has had */
};

/* The way from a port to one port of a peer. */
struct link_route {
    const struct link_ops *ops;
    const struct link *link;
    struct link_port *port;           /* it closes before its routes do */
    uint8_t our_nic, their_nic;       /* each side numbers its NICs, since one NIC may have several rails */
    bool transfers;                   /* it can write and read the peer's memory */
    const _Atomic uint64_t *presence; /* that of the peer's port, or NULL */
    unsigned posted_controls;         /* control packets that the link has yet to give back */
    struct link_connection connection;
    uint64_t life; /* the peer's, so that another module at its port turns us away */
    /* Called with the cause stated when a connection that was up has ended, other than by `cut`. */
    void (*lose)(struct link_route *route, int status);
    void *owner;
    /* Where the next packet of each stream will be stored, if in memory. Asking for that cache line as soon as an
     * answer is likely hides the time that it takes to make one. */
    const void *next_place[LINK_STREAMS];
};

static inline void route_set_posted_controls(struct link_route *route, unsigned count)
{
    route->posted_controls = count;
}

static inline void route_set_owner(struct link_route *route, uint64_t life, void (*lose)(struct link_route *, int),
                                   void *owner)
{
    route->life = life;
    route->lose = lose;
    route->owner = owner;
}

/* What a link can find out about a peer. All but the first two come with a stated cause. */
enum link_evidence {
    LINK_UNKNOWN,
    LINK_ALIVE,          /* its port is open, though it may not be polling */
    LINK_UNREACHABLE,    /* its host does not answer */
    LINK_REFUSED,        /* its host, or a firewall, says that nobody listens */
    LINK_CLOSED,         /* it has closed its module */
    LINK_NO_DESCRIPTORS, /* one side has none left for a connection */
};

/* A route in words: our NIC, and the addresses at its two ends. */
struct route_text {
    char nic[LINK_TEXT_SIZE], ours[LINK_TEXT_SIZE], theirs[LINK_TEXT_SIZE];
};

typedef int (*link_injector)(void *route, unsigned stream, const void *packet, size_t size);

/* Sends and transfers return 0, -EAGAIN, or an error with its cause stated. */
struct link_ops {
    void (*close)(struct link *link);

    /* Ports are opened in the order of their index, and last until the link is about to close. */
    int (*open_port)(struct link *link, unsigned index, struct link_port **port);
    void (*close_port)(struct link_port *port);
    /* Delivers arrivals and ends requests. Returns how many. */
    int (*poll)(struct link_port *port);
    /* 0 when it is safe to sleep on the descriptor, and otherwise -EAGAIN. */
    int (*arm)(struct link_port *port);
    /* Housekeeping, a few times a second. An error says that the port cannot take new peers. */
    int (*tidy)(struct link_port *port);

    /* Gives the ways to a port that are worth trying, best first, and returns how many. The fabric alone has it. */
    int (*list_ways)(struct link_port *port, const void *name, size_t name_size, struct link_way ways[LINK_MAX_WAYS]);
    int (*connect)(struct link_port *port, const void *name, size_t name_size, struct link_way way,
                   struct link_route **route);
    /* No request may be in flight. */
    void (*disconnect)(struct link_route *route);
    /* Called at each keepalive check. It does costly things only while the peer is `suspect`. */
    enum link_evidence (*probe)(struct link_route *route, bool suspect);

    /* The fabric alone has the next four. The peer has replied on a route, so its pair of addresses is preferred. */
    void (*answered)(struct link_route *route);
    /* Takes the connection by which a sound greeting has come, and the route that answers it, or NULL. While
     * the route `is_opening` it has carried only hellos, so a connection of its own gives way with no `lose`. */
    void (*adopt)(struct link_port *port, struct link_route *route, const struct link_connection *connection,
                  bool is_opening);
    /* Where the link `connects`, the route's connection carries nothing more: its requests leave their memory alone,
     * and end in the next poll. */
    void (*cut)(struct link_route *route);
    struct route_text (*describe)(const struct link_route *route);

    /* Up to max_inject bytes, which are free on return and need no more from this process. */
    link_injector inject;
    /* May be NULL where max_inject is max_packet. */
    int (*send)(struct link_route *route, const void *packet, size_t size, struct link_memory *memory,
                struct link_request *request);
    int (*write)(struct link_route *route, const struct link_transfer *transfer, struct link_request *request);
    int (*read)(struct link_route *route, const struct link_transfer *transfer, struct link_request *request);

    /* The fabric alone has these. `grant` gets its fabric fields. If peers reach the memory through just one port,
     * `only` may name that, and is otherwise NULL. LINK_REMOTE_WRITE includes LINK_SINK, and LINK_REMOTE_READ
     * includes LINK_SOURCE. */
    int (*atomic)(struct link_route *route, const struct link_atomic *atomic, const struct link_transfer *transfer,
                  struct link_request *request);
    int (*register_memory)(struct link *link, struct link_port *only, void *base, size_t size, unsigned access,
                           struct link_memory **memory);
    void (*deregister_memory)(struct link_memory *memory);
    void (*grant)(const struct link_memory *memory, struct link_grant *grant);

    /* The local link alone has these. `move_list` does write or read for up to LINK_MAX_LIST pieces under one grant. */
    int (*move_list)(struct link_route *route, bool writes, const struct iovec *here, const struct iovec *there,
                     size_t count, const struct link_grant *grant);
    /* The cache line before an allocation is the caller's too. */
    int (*allocate)(struct link *link, size_t size, void **address, uint64_t *heap_offset);
    void (*release)(struct link *link, void *address, size_t size);
    /* Gives a mapping of the peer's heap from its start up to at least `end`, always the same for the same `end`; or
     * -ERANGE if the heap is not that large. With `for_good`, the mapping outlasts the route. */
    int (*map)(struct link_route *route, size_t end, bool for_good, char **start, size_t *size);
};

/* A port that has sent something will soon get an answer. */
static inline void port_note_time(struct link_port *port, uint64_t now)
{
    port->active_at = port->has_sent ? now : port->active_at;
    port->has_sent = false;
}

static inline void port_show_presence(const struct link_port *port, uint64_t now)
{
    store_relaxed(port->presence, now);
}

static inline struct route_text route_describe(const struct link_route *route)
{
    return route->ops->describe ? route->ops->describe(route) : (struct route_text){.nic = ""};
}

/* Whether the peer is polling at this moment, as far as the link can tell. */
static inline bool route_is_attended(const struct link_route *route)
{
    return route->presence && clock_now() - load_relaxed(route->presence) + SWITCH_COST < 2 * SWITCH_COST;
}

static inline int port_poll(struct link_port *port, uint64_t now)
{
    port->polled_at = now;
    int events = port->ops->poll(port);
    port->active_at = events ? now : port->active_at;
    return events;
}

/* Whether the route is on the local link, whose sends and transfers are done on return. */
static inline bool route_is_local(const struct link_route *route)
{
    return !route->ops->send;
}

/* What the fabric link has chosen. The strings last as long as the link. */
struct fabric_facts {
    const char *provider, *domain;
    uint32_t major, minor;
    uint64_t features;
    uint32_t family; /* equal for modules that can reach each other */
};

/* What a packet holds beside its largest payload: the packet's header, a record's, and a message's. */
enum { PACKET_OVERHEAD = 256 };

/* Over TCP a send costs as much as copying 100 KiB, so a long packet is this many times as large as the others. */
enum { LONG_PACKET_FACTOR = 4 };

struct fabric_wish {
    const struct params *params;
    bool threads;
    bool lacks_cache; /* ours cannot work, so libfabric's own is left on */
    bool one_host;    /* no peer is on another host, so no port should be open on a NIC */
    uint64_t life;    /* the module's; see struct address */
    uint64_t senders; /* how many contexts may send to one of ours, or 0 if that is unknown */
    uint64_t spread;  /* picks among equally near NICs when no launcher gives a local rank */
};

int fabric_link_open(const struct fabric_wish *wish, struct link **link, struct fabric_facts *facts);
/* Gives a confined link its rails on the NICs, and then each of its ports. Neither does anything a second time. */
int fabric_link_widen(const struct fabric_wish *wish, struct link *link);
void fabric_port_widen(struct link_port *port);
/* Stands in for the fabric where that has yet to be opened. It has no ports, and its packets are as large as those of
 * the provider that this host would most likely choose. */
int absent_link_open(const struct params *params, struct link **link, struct fabric_facts *facts);
int fabric_link_list(const struct fabric_wish *wish, btl_provider_visitor visit, void *data);

/* A number that stands for a provider in addresses; the name behind one, or NULL; and whether it reaches one host
 * alone.
 */
uint32_t fabric_family_of(const char *provider);
const char *fabric_family_name(uint32_t family);
bool fabric_family_is_host_only(uint32_t family);

/* Whether the program or its environment has named a provider, as opposed to avoiding some. */
bool fabric_provider_is_named(const struct params *params);

/* Has a forked child close its copy of a TCP socket of ours, as it does the provider's. */
void fabric_adopt_socket(int socket);

/* How many contexts can send to one port of the local link. The others take the fabric. */
enum { LOCAL_MAX_SENDERS = 1024 };

/* It also opens the first port, so that any error shows while the caller can still do without the link. */
int local_link_open(const struct params *params, size_t max_packet, bool threads, struct link **link);
