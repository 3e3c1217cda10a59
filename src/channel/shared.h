/* The part of a module that all of its contexts share. */
#pragma once
#include "endpoint/peers.h"
#include "rcache/region.h"
#include <btl/accumulate.h>
#include <btl/message.h>

struct btl_tag_message;
struct channel;
struct shared_state;
struct worker;

/* Takes as many records of its own kind from `at` as it likes, and returns where it stopped. It returns `at` itself to
 * be called again later, or NULL for a malformed record. Only on the lanes with handlers may it run the
 * program's code. */
typedef const char *(*record_reader)(struct channel *channel, enum lane lane, const char *at, const char *end);

/* The one way in which a channel reaches the floors above it. Each of those fills in its own as the module opens. */
struct upcalls {
    record_reader readers[LANES][RECORD_KINDS];
    record_reader preview;                       /* sees the held requests before their turn, and never returns NULL */
    void (*flow_moved)(struct channel *channel); /* a header has come while the channel has `waiters` */
    void (*packet_left)(struct channel *channel, enum lane lane, uint64_t sequence); /* one with POST_TRACKED has */
    void (*route_failed)(struct link_route *route, int status); /* the link has failed a packet, for the stated cause */
    /* `channel` is NULL unless the header names one that has not failed. */
    void (*control_arrived)(struct worker *worker, struct channel *channel, const struct packet_header *header,
                            const char *body, size_t size);
    void (*tidy)(struct worker *worker); /* frees what is spare, after each round of keepalive checks and at close */
    int (*open_ports)(struct worker *worker); /* does worker_open_ports, and has sleepers watch the new ones */
    /* Moves a channel's transfers on, and returns whether to call again soon, whatever the peer does. */
    bool (*serve_transfers)(struct channel *channel);
    /* Takes a tagged message out of the unexpected ones, and frees it. */
    void (*withdraw_offer)(struct btl_tag_message *message);
    /* These run once, in this order, after a channel's operations have failed. */
    void (*fail_transfers)(struct channel *channel);
    void (*fail_receives)(struct channel *channel);
    void (*report_stall)(struct shared_state *shared, uint64_t waited); /* a wait has lasted for stall_report */
    struct btl_job *job;
    void (*job_tick)(struct worker *worker); /* runs after each round of keepalive checks, and when an endpoint fails */
};

struct handler {
    btl_handler function;
    void *data;
};

struct shared_state {
    struct link *_Atomic links[LINK_KINDS]; /* the local one may be NULL */
    struct link *absent;                    /* the stand-in for the fabric, if there has been one */
    unsigned cores;                         /* of the host */
    size_t max_eager;
    uint64_t token;
    bool threads;
    struct upcalls upcalls;
    struct handler handlers[BTL_TAGS];
    atomic_bool
        takes_whole[BTL_TAGS]; /* it has a handler, and not one for announcements; the background thread reads this */
    struct {
        _Atomic btl_routine function;
        void *data;
        atomic_bool is_taken;
    } routines[BTL_ROUTINES];
    struct params params;
    struct peers peers;
    struct registry registry;
};

/* Opens the links. After an error, shared_close still has to be called. */
int shared_open(struct shared_state *shared, const struct fabric_wish *wish, struct fabric_facts *facts);
/* Opens the fabric if it is absent, and its NICs if it has none. The workers take them up in worker_open_ports. */
int shared_open_fabric(struct shared_state *shared, const struct fabric_wish *wish, struct fabric_facts *facts);
void shared_close(struct shared_state *shared);

static inline void shared_set_reader(struct shared_state *shared, enum lane lane, enum record_kind kind,
                                     record_reader reader)
{
    shared->upcalls.readers[lane][kind] = reader;
}

static inline void shared_set_handler(struct shared_state *shared, unsigned tag, struct handler handler, bool announces)
{
    shared->handlers[tag] = handler;
    store_release(&shared->takes_whole[tag], handler.function && !announces);
}

/* Returns false if the number has a routine already. */
static inline bool shared_set_routine(struct shared_state *shared, unsigned number, btl_routine routine, void *data)
{
    if (atomic_exchange(&shared->routines[number].is_taken, true))
        return false;
    shared->routines[number].data = data;
    store_release(&shared->routines[number].function, routine);
    return true;
}
