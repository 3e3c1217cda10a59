/* The parts of the BTL. component.c uses the others, and one_sided.c uses keys.c. */
#pragma once
#include "../plugin.h"

struct key {
    char bytes[BTL_MAX_KEY_SIZE];
};

/* A question to a peer for the key of a range, and its answer. See keys.c. */
struct key_query {
    enum { QUERY_NONE, QUERY_ASKED, QUERY_FOUND, QUERY_MISSING } state;
    uint64_t address, size;
    struct key key;
};

/* Open MPI leaves the next two structs for each BTL to define. ob1 and osc never look inside them. */
typedef struct mca_btl_base_endpoint_t {
    btl_endpoint *endpoint;
    _Atomic enum { LINK_UNKNOWN, LINK_LOCAL, LINK_FABRIC } link; /* looked up at the first send to this peer */
    atomic_uint sent_in;       /* the value of plugin.round at the latest send to this peer */
    struct descriptor *parked; /* sends for which the library has had no room; see send.c */
    struct mca_btl_base_endpoint_t *prev_parker, *next_parker;
    atomic_uint parked_count; /* it counts one that is being posted too */
    atomic_bool is_unparking; /* a thread is posting them, and a second one could overtake it */
    struct key_query *query;  /* or NULL */
} peer_t;

typedef struct mca_btl_base_registration_handle_t {
    struct key key; /* Open MPI sends peers the first btl_registration_handle_size bytes */
    btl_region *region;
    uint64_t address, size;
    struct mca_btl_base_registration_handle_t *prev, *next; /* in keys.c's list */
} handle_t;

static inline btl_context *current_context(void)
{
    return plugin.only_context ? plugin.only_context : btl_context_current(plugin.module);
}

/* component.c */
void btl_component_fill(mca_btl_base_component_t *component);

/* send.c and one_sided.c each enter their functions and limits into the BTL's module, and set their handlers. */
void send_fill(mca_btl_base_module_t *btl);
void one_sided_fill(mca_btl_base_module_t *btl);
/* Frees the spare requests. Those that are still in flight are freed as the module closes. */
void one_sided_close(void);

/* keys.c */
void keys_fill(mca_btl_base_module_t *module);
/* Stands in for a key that the library has refused. Returns 0 with the peer's own key for the range, -EAGAIN while we
 * wait for that, or -ERANGE if the peer has none. */
int key_ask(peer_t *peer, uint64_t address, size_t size, struct key *key);
/* send.c. Does plugin_progress, and then posts the sends for which that has made room. */
int progress_with_parked(void);
