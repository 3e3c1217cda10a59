/* The fabric link's inner parts. */
#pragma once
#include "base/error.h"
#include "base/host.h"
#include "base/lock.h"
#include "link/fabric/quirks.h"
#include "link/link.h"
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <sys/socket.h>

#define FABRIC_API FI_VERSION(1, 17)

enum {
    FABRIC_BATCH = 32,
    /* A port's name is this byte, the index of its receive context, and then the provider's name for the endpoint. */
    FABRIC_NAME_PREFIX = 1,
    FABRIC_RX_BITS = 8,
};

struct vector {
    struct fid_av *av;
    struct av_entry *entries; /* under the link's guard */
};

struct fabric_link {
    struct link link;
    const struct quirks *quirks;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_ep *scalable;
    unsigned scalable_ports;
    unsigned receives;
    bool reads_back;            /* a write completes only after a read of its last byte */
    struct fabric_port *target; /* port 0 */

    struct guard guard; /* for what follows */
    bool closing;       /* the first port has closed, so addresses are left to go with the vector */
    uint64_t key_state;
    int spare; /* a descriptor that is given up to refuse connections when all others are in use, or -1 */

    struct vector vectors[LINK_MAX_PORTS]; /* the first serves all ports, unless each needs its own */
};

struct receive {
    struct link_request request;
    struct receive *next;
    _Alignas(CACHE_LINE) char packet[];
};

struct fabric_port {
    struct link_port port;
    struct fid_ep *tx, *rx; /* the same on a regular endpoint */
    struct fid_cq *cq;
    struct vector *vector;
    unsigned index;
    struct guard *key_guard; /* see PROGRESSING; usually NULL */
    bool makes_system_calls; /* so pthread_cancel could strike inside the provider */

    /* For the TCP providers; see sockets.h. */
    int listener;
    bool sockets_are_new;
    uint64_t next_adoption;

    /* Completions that were read but not handled. They stand here so that a nested poll goes on from the same place. */
    unsigned next, count;
    struct fi_cq_msg_entry batch[FABRIC_BATCH];

    struct receive *spent;       /* to be posted again */
    struct link_request *unread; /* writes whose read the provider has yet to take */

    char *buffers; /* the receives, after one line into which those reads land */
    size_t buffers_size;
    struct link_memory *memory;
    void *descriptor;
    struct binding *bindings; /* registrations bound to this endpoint; under the guard */
};

/* A connection of our own to a peer's port. */
struct probe {
    int socket; /* or -1 */
    int error;  /* of the last try */
    uint64_t began_at;
};

struct fabric_route {
    struct link_route route;
    struct fid_ep *tx;
    fi_addr_t address;
    struct fabric_link *fabric;
    struct vector *vector;
    struct av_entry *entry;
    bool suspect; /* at the latest probe */
    bool makes_system_calls;
    struct probe probe;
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

static inline void fabric_close_fid(struct fid *fid)
{
    if (fid)
        fi_close(fid);
}

/* Every libfabric object begins with its fid, and may be NULL here. */
#define FABRIC_CLOSE(object) fabric_close_fid((struct fid *)(object))

/* select.c */
int fabric_choose(const struct fabric_wish *wish, struct fi_info **info);
/* The same provider and domain with FI_ATOMIC, or NULL. */
struct fi_info *fabric_with_atomics(const struct fabric_wish *wish, const struct fi_info *info);
uint64_t fabric_features(const struct fi_info *info, unsigned atomics);

/* nic.c */
bool fabric_nic_is_named(const struct fi_info *info, const char *name);
bool fabric_same_source(const struct fi_info *a, const struct fi_info *b);
bool fabric_nic_is_loopback(const struct fi_info *info);
/* The index of the nearest; local processes take turns among equals. */
size_t fabric_nearest_nic(struct fi_info *const *infos, size_t count, uint64_t spread);

/* port.c */
int fabric_open_port(struct link *link, unsigned index, struct link_port **opened);
void fabric_close_port(struct link_port *base);
int fabric_poll(struct link_port *base);
int fabric_arm(struct link_port *base);

/* route.c */
int fabric_open_vector(struct fabric_link *fabric, struct vector *vector);
int fabric_connect(struct link_port *port, const void *name, size_t name_size, struct link_route **connected);
void fabric_disconnect(struct link_route *base);
enum link_evidence fabric_probe(struct link_route *base, bool suspect);
/* Whether a port has a route to this address. */
bool fabric_knows_address(struct fabric_port *port, const struct sockaddr *address);

/* probe.c */
enum link_evidence probe_peer(struct probe *probe, const struct sockaddr *peer);
void probe_end(struct probe *probe);

/* upkeep.c */
void fabric_greeted(struct link_port *base);
int fabric_tidy(struct link_port *base);

/* memory.c */
int fabric_register(struct link *link, void *base, size_t size, unsigned access, struct link_memory **registered);
/* For a port's own buffers, which under FI_MR_ENDPOINT must not wait for port 0. */
int fabric_register_for(struct fabric_port *port, void *base, size_t size, unsigned access,
                        struct link_memory **registered);
void fabric_deregister(struct link_memory *memory);
void fabric_grant(const struct link_memory *memory, struct link_grant *grant);
int fabric_descriptor(struct link_memory *memory, struct fabric_port *port, void **descriptor);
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
/* Ends a request, or first reads back what it wrote. */
void fabric_finish(struct fabric_port *port, struct link_request *request, int status);
void fabric_retry_reads(struct fabric_port *port);

/* atomic.c */
unsigned fabric_true_atomics(struct fid_domain *domain);
int fabric_atomic(struct link_route *base, const struct link_atomic *atomic, const struct link_transfer *transfer,
                  struct link_request *request);
