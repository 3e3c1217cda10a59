/* The fabric link's inner parts. */
#pragma once
#include "base/error.h"
#include "base/host.h"
#include "base/lock.h"
#include "base/random.h"
#include "link/fabric/candidate.h"
#include "link/fabric/quirks.h"
#include "link/fabric/variables.h"
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

/* Below 1.18 efa leaves the RDMA of its first devices off. The two versions have the same structs. */
#define FABRIC_API (fi_version() < FI_VERSION(1, 18) ? FI_VERSION(1, 17) : FI_VERSION(1, 18))

enum {
    FABRIC_BATCH = 32,
    MOST_COMPLETIONS = 16384, /* that a queue holds for all the queue pairs of a port */
    /* A rail's name is this byte, the index of its receive context, and then the provider's name for the endpoint. */
    FABRIC_NAME_PREFIX = 1,
    FABRIC_RX_BITS = 8,
    RAIL_NAME_OVERHEAD = 2, /* what each rail adds to a name of several, beside its own name */
};

/* A word of the library's that peers read behind their writes. It ends a rail's name where the provider
 * orders reads. */
struct __attribute__((packed)) read_back_word {
    uint64_t address;
    uint32_t key;
};

/* The domain and address vector that a port works in. Several ports may share one. */
struct vector {
    struct fid_fabric *fabric; /* these two are the rail's, unless each port has its own */
    struct fid_domain *domain;
    struct fid_eq *waker;     /* see `sleeps_on_events`; or NULL */
    struct guard key_guard;   /* see PROGRESSING */
    struct fabric_port *port; /* the one whose domain that is, or NULL; under the link's guard */
    struct fid_av *av;        /* NULL where the link connects */
    struct av_entry *entries; /* under the link's guard */
};

/* One rail: a provider's domain on one address of a NIC. The first rail, the lead, is the link that the module sees. */
struct fabric_link {
    struct link link;
    struct fabric_link *lead;
    uint8_t rail, nic;
    union ip ip;
    struct ip_interface interface;
    uint64_t ports;      /* the parameter */
    uint64_t life;       /* the module's */
    atomic_bool is_used; /* some peer has answered on it */

    /* The lead alone has these. */
    struct fabric_link *rails[LINK_MAX_RAILS];
    atomic_uint rail_count;
    bool registers_everywhere; /* a region goes on every rail, and not only on those that are used */
    struct guard rails_guard;  /* for `good_ways` and for adding rails to a registration; taken before a rail's guard */
    void *good_ways; /* a search tree of the ids of the pairs of addresses between which some peer has answered */

    const struct quirks *quirks;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_eq *events; /* of all ports, or NULL */
    struct fid_domain *domain;
    struct fid_ep *scalable;
    unsigned scalable_ports;
    unsigned receives;
    bool splits_domain;  /* each port has its own fabric and domain, since the provider locks and polls them whole */
    bool sets_variables; /* around each call that opens something */
    bool is_restricted;  /* the `interface` parameter is set */
    bool tears_reads;    /* see `torn_reads` */
    bool reads_back;     /* a write completes only after a read behind it */
    bool orders_reads;   /* that read is of the peer's read_back_word, and not of the write's last byte */
    struct link_memory *word;   /* ours, or NULL */
    void *page;                 /* holds that word alone, since a key may reach a whole page */
    struct fabric_port *target; /* port 0, which is opened with the rail to show that it works */
    bool target_is_taken;

    struct guard guard; /* for what follows */
    bool closing;       /* the first port has closed, so addresses are left to go with the vector */
    struct random_source keys;
    unsigned domain_count;
    struct link_memory *in_all_domains; /* what a new domain must register too */
    int spare; /* a descriptor that is given up to refuse connections when all others are in use, or -1 */

    struct vector vectors[LINK_MAX_PORTS]; /* the first serves all ports, unless each needs its own */
};

struct receive {
    struct link_request request;
    struct receive *next;
    _Alignas(CACHE_LINE) char packet[];
};

/* What a port has where the link connects; see connected.h. */
struct connections {
    struct fid_pep *listener;
    struct fid_eq *events;
    struct fabric_connection *owned, *guests, *closing;
    uint64_t read_at; /* when the events were last read */
    unsigned polls;   /* since then */
    int socket;       /* the listener's, or -1 */
    bool is_closing;
};

struct fabric_port {
    struct link_port port;
    struct fabric_port *siblings[LINK_MAX_RAILS]; /* on the lead: the same context's port on each rail, or NULL */
    unsigned tried_rails; /* on the lead: on how many of the link's rails this context has tried to open a port */
    int joint_descriptor; /* on the lead: an epoll over the `queue_descriptor` of several rails, or -1 */
    int queue_descriptor;
    int own_epoll; /* that descriptor if it joins two of the provider's, or else -1 */
    uint8_t own_name_size;
    uint8_t own_name[LINK_NAME_MAX];

    struct fid_ep *tx, *rx; /* the same on a regular endpoint; where the link connects, only the shared `rx` */
    struct fid_cq *cq;
    struct vector *vector;
    unsigned index;
    size_t room;             /* for more completions of transmits; see POST */
    bool makes_system_calls; /* so pthread_cancel could strike inside the provider */

    struct connections connections;

    /* Completions that were read but not handled. They stand here so that a nested poll goes on from the same place. */
    unsigned next, count;
    struct fi_cq_msg_entry batch[FABRIC_BATCH];

    struct receive *spent;        /* to be posted again */
    struct link_request *unread;  /* writes whose read the provider has yet to take */
    struct link_request *faulted; /* a read whose error, which will not name it, is yet to be taken */
    struct fabric_route *due;     /* routes that have a run of writes to read back, and no such read in flight */

    char *buffers; /* the receives, after one line into which those reads land */
    size_t buffers_size;
    struct link_memory *memory;
    void *descriptor;
    struct binding *bindings; /* registrations bound to this endpoint; under the guard */
};

/* The latest try to connect to a peer's port. */
struct probe {
    int error;
    uint64_t began_at; /* of the try, or of the pause after it */
};

/* A route's writes that share one read; see delivery.c. */
struct write_run {
    struct link_request read;
    struct link_request *waiting, *covered;
    struct read_back_word word;
    struct fabric_route *prev, *next; /* in its port's `due`, or NULL */
};

struct fabric_route {
    struct link_route route;
    struct fid_ep *tx; /* NULL while it lacks a connection */
    fi_addr_t address;
    struct fabric_link *fabric;
    struct vector *vector;
    struct av_entry *entry;
    struct link_way way;
    union ip peer; /* not set unless the provider has IP addresses */
    bool suspect;  /* at the latest probe */
    bool makes_system_calls, counts_injects;
    bool reads_may_tear; /* it has read on this connection, and the provider has `torn_reads` */
    struct fabric_connection *connection;
    struct probe probe;
    struct write_run run;
};

static inline struct fabric_link *fabric_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct fabric_link, link);
}

static inline struct fabric_port *fabric_port_of(struct link_port *port)
{
    return CONTAINER_OF(port, struct fabric_port, port);
}

static inline struct fabric_route *fabric_route_of(struct link_route *route)
{
    return CONTAINER_OF(route, struct fabric_route, route);
}

/* Names a route's present connection. It is odd, so that it can stand for a request's address. */
static inline uintptr_t connection_mark(const struct fabric_route *route)
{
    return route->route.connection.id | 1;
}

static inline size_t name_suffix_size(const struct fabric_link *fabric)
{
    return fabric->quirks->orders_reads ? sizeof(struct read_back_word) : 0;
}

/* library.c */
int libfabric_load(void);

/* link.c: states the provider's words for a failed call, and gives an errno that is never -EAGAIN. */
COLD int fabric_failure(const char *call, ssize_t result);

static inline int fabric_check(const char *call, ssize_t result)
{
    return likely(result == 0) ? 0 : fabric_failure(call, result);
}

static inline int fabric_posted(const char *call, ssize_t result)
{
    return result == -FI_EAGAIN ? -EAGAIN : fabric_check(call, result);
}

/* Makes a call of the provider's. A thread that was cancelled inside it would leave the provider's lock held. */
#define UNCANCELLED(owner, call)                                                                 \
    __extension__({                                                                              \
        int state_ = (owner)->makes_system_calls ? cancellation_hold() : PTHREAD_CANCEL_DISABLE; \
        ssize_t result_ = (call);                                                                \
        cancellation_resume(state_);                                                             \
        result_;                                                                                 \
    })

/* Reading a queue or posting a receive may serve a peer's put or get. A provider that then looks for the key while
 * another thread registers can miss it, and drops the connection; so there these calls exclude registration. */
#define PROGRESSING(port, call)                  \
    __extension__({                              \
        guard_take(&(port)->vector->key_guard);  \
        ssize_t got_ = UNCANCELLED(port, call);  \
        guard_leave(&(port)->vector->key_guard); \
        got_;                                    \
    })

/* Posts a transmit that will complete, unless the port's completion queue could then overrun. */
#define POST(route, call, ...)                                                                              \
    __extension__({                                                                                         \
        size_t *room_ = &fabric_port_of((route)->route.port)->room;                                         \
        ssize_t posted_ = likely(*room_) ? UNCANCELLED(route, call((route)->tx, __VA_ARGS__)) : -FI_EAGAIN; \
        *room_ -= posted_ == 0;                                                                             \
        fabric_posted(#call, posted_);                                                                      \
    })

static inline void fabric_close_fid(struct fid *fid)
{
    if (fid)
        fi_close(fid);
}

/* Every libfabric object begins with its fid, and may be NULL here. */
#define FABRIC_CLOSE(object) fabric_close_fid((struct fid *)(object))

extern const struct link_ops fabric_ops;
int rail_open(const struct fabric_wish *wish, const struct candidate *candidate, struct fabric_link **opened);

/* rails.c. Opens a context's ports on the rails that it has yet to try. The lead's port stands for them all. */
void rails_join_ports(struct fabric_port *first);
int rails_arm(struct link_port *base);
int rails_tidy(struct link_port *base);
void rails_close_ports(struct link_port *base);

/* ways.c */
struct far_rail {
    const uint8_t *name;
    size_t size; /* 0 if the port lacks this rail */
    uint8_t nic;
};

void name_rails(struct fabric_port *first);
/* Splits a port's name, and returns how many rails it lists. */
size_t parse_rails(const void *name, size_t size, struct far_rail rails[LINK_MAX_RAILS]);
/* A peer's address, as one of our rails must use it. */
union ip ip_of_rail(const struct fabric_link *ours, const struct far_rail *theirs);
int fabric_list_ways(struct link_port *port, const void *name, size_t name_size, struct link_way ways[LINK_MAX_WAYS]);
void fabric_answered(struct link_route *base);
void ways_forget(struct fabric_link *lead);

/* port.c */
int fabric_bind_and_enable(struct fid_ep *endpoint, struct fid_cq *cq, uint64_t directions);
int rail_open_port(struct fabric_link *fabric, unsigned index, struct fabric_port **opened);
int fabric_open_port(struct link *link, unsigned index, struct link_port **opened);
void fabric_close_port(struct fabric_port *port);
/* Lists the objects whose descriptors wake a sleeper, and returns how many. */
int fabric_list_wakers(const struct fabric_port *port, struct fid *wakers[2]);

/* poll.c */
int fabric_poll(struct link_port *base);
int fabric_arm(struct fabric_port *port);
/* Posts the spent receives. One that the provider will not take now stays on the list for the next poll. */
int fabric_post_receives(struct fabric_port *port);

static inline void port_spend_receive(struct fabric_port *port, struct receive *receive)
{
    receive->next = port->spent;
    port->spent = receive;
}

/* route.c */
int fabric_open_vector(struct fabric_link *fabric, struct vector *vector);
int fabric_connect(struct link_port *first, const void *name, size_t name_size, struct link_way way,
                   struct link_route **connected);
struct route_text fabric_describe(const struct link_route *base);
void fabric_disconnect(struct link_route *base);
enum link_evidence fabric_probe(struct link_route *base, bool suspect);

/* listener.c */
int listener_open_queues(struct fabric_link *fabric, struct fabric_port *port);
int listener_open(struct fabric_link *fabric, struct fabric_port *port);
/* Returns how many there were. */
int listener_take_events(struct fabric_port *port);
int listener_tidy(struct fabric_port *port);
void listener_close(struct fabric_port *port);

/* connection.c. For a route that has no connection: sees to it that one is being made, and returns -EAGAIN. */
COLD int route_connect(struct fabric_route *route);
void fabric_adopt(struct link_port *first, struct link_route *base, const struct link_connection *named,
                  bool is_opening);
void fabric_cut(struct link_route *base);
/* An error stops a queue pair for good, and before libfabric 1.19 no event tells of it. */
void connection_lose_marked(struct fabric_port *port, uintptr_t mark);
/* Closes the connections that have ended. Call it when the completion queue is empty, or no longer matters. */
void connections_close_ended(struct fabric_port *port);

/* memory.c */
int fabric_register(struct link *link, struct link_port *only, void *base, size_t size, unsigned access,
                    struct link_memory **registered);
/* For a port's own buffers, which under FI_MR_ENDPOINT must not wait for port 0. */
int fabric_register_for(struct fabric_port *port, void *base, size_t size, unsigned access,
                        struct link_memory **registered);
/* Whether the provider gives one key for two registrations, as it does from a cache of its own. */
bool fabric_probe_key_sharing(struct fabric_link *fabric);
void fabric_deregister(struct link_memory *memory);
void fabric_grant(const struct link_memory *memory, struct link_grant *grant);
/* The key to use on a route, which leads to one of the owner's rails. */
uint64_t fabric_key_for(const struct fabric_route *route, const struct link_grant *grant);
int fabric_descriptor(struct link_memory *memory, struct fabric_port *port, void **descriptor);
/* Makes a new port's own domain a target for the regions that exist, and for those to come. */
int fabric_join_domains(struct fabric_port *port);
/* Closes every registration that is bound to a port's endpoint, which cannot close before they have. */
void fabric_unbind_memory(struct fabric_port *port);

/* transfer.c */
int fabric_prepare(struct link_route *base, struct link_memory *memory, struct link_request *request,
                   void **descriptor);
int fabric_inject(void *base, unsigned stream, const void *packet, size_t size);
int fabric_send(struct link_route *base, const void *packet, size_t size, struct link_memory *memory,
                struct link_request *request);
int fabric_write(struct link_route *base, const struct link_transfer *transfer, struct link_request *request);
int fabric_read(struct link_route *base, const struct link_transfer *transfer, struct link_request *request);

/* delivery.c. A request's first note is its route if it is a write that must be read back, and otherwise 0.
 * Its second is the connection_mark of its route. */
enum { NOTE_ROUTE, NOTE_CONNECTION };
/* Gives what a rail's name ends with, and registers the word on first use. */
int delivery_offer_word(struct fabric_port *port, struct read_back_word *word);
void delivery_note_write(struct fabric_route *route, struct link_request *write, uint64_t last_byte, uint64_t key);
void delivery_take_write(struct fabric_port *port, struct link_request *write, int status);
void delivery_post_reads(struct fabric_port *port);

static inline bool delivery_has_reads(const struct fabric_port *port)
{
    return (uintptr_t)port->unread | (uintptr_t)port->due;
}

/* Ends a request, or first reads back what it wrote. */
static inline void fabric_finish(struct fabric_port *port, struct link_request *request, int status)
{
    if (request->notes[NOTE_ROUTE])
        delivery_take_write(port, request, status);
    else
        request->done(request, status);
}

/* atomic.c */
unsigned fabric_true_atomics(struct fid_domain *domain);
int fabric_atomic(struct link_route *base, const struct link_atomic *atomic, const struct link_transfer *transfer,
                  struct link_request *request);
