/* A strict RDMA provider, to be preloaded in front of libfabric.
 *
 * It answers for `tcp` and `net` under a real provider's name, so that the library takes that provider's row of quirks,
 * and carries every operation as a message of the TCP provider. A thread stands in for the NIC, so that a target need
 * not poll. A breach of the provider's rules aborts. Calls that the library never makes are left NULL.
 * Connected endpoints have queues and a wire of their own, in connected/.
 *
 *   SHIM_PROFILE=NAME           the rules to demand, from profiles.c; unset, the shim does nothing
 *   SHIM_LACKS=WORD             what the device lacks: on efa `rdma` or `write`, and on cxi `vni`
 *   SHIM_SEED=N                 seeds the refusals, delays and stray error entries (1)
 *   SHIM_CALM=1                 turns those three off
 *   SHIM_FAIL_SETUP=N           fails the Nth setup call
 *   SHIM_MAX_REGIONS=N          refuses to hold more registrations in a domain
 *   SHIM_LOSE=N                 loses the Nth message of 1 KiB or more, which is sure to be missed, and reports success
 *   SHIM_FLIP_MESSAGE=N         flips a byte in the Nth such message
 *   SHIM_FLIP_WRITE=N           likewise for writes
 *
 * They are read, and the counts start again, at each fi_getinfo while nothing is open. */
#pragma once
#include "counts.h"
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#define EXPORT __attribute__((visibility("default")))

enum { WIRE_RECEIVES = 4, LARGEST_FRAME = 16 << 20 };
enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND };

/* When a write's bytes land. */
enum landing {
    WHEN_ASKED,    /* before its completion under FI_DELIVERY_COMPLETE, and otherwise after it */
    AFTER_ARRIVAL, /* the target checks and acknowledges it first; any later read of that peer's lands it */
    AFTER_LEAVING, /* it completes at once, whatever was asked */
};

struct profile {
    const char *name;           /* in SHIM_PROFILE */
    const char *provider;       /* as fi_getinfo gives it */
    const char *fabric;         /* NULL where addresses are IP, and otherwise all NICs are on this one */
    const char *also_offers;    /* a profile that is listed first, and whose rules hold once its fabric is opened */
    const struct profile *core; /* the provider beneath, which is listed too, with connected endpoints */
    size_t name_size;           /* of an address that is not IP */
    int mr_mode;
    uint64_t mode;
    size_t key_size;
    size_t inject_size, max_msg_size;
    size_t max_send; /* where a send is held to less than max_msg_size */
    size_t tx_depth, rx_depth;
    size_t default_queue; /* not 0 where a completion queue can overrun: its size unless one is asked for */
    size_t match_entries; /* not 0 where the NIC holds only so many arrivals that found no receive */
    size_t free_contexts; /* not 0 where it offers scalable endpoints, whose contexts it takes all at once */
    size_t ordered_size;  /* a read lands the completed writes to the same bytes, if they are no larger */
    enum landing landing;
    int bad_key; /* the error for a key that is dead or too narrow; 0 where the target crashes */
    bool atomics;
    bool connected;           /* its endpoints are FI_EP_MSG */
    bool queue_for_each_peer; /* otherwise one send queue serves all peers */
    bool software;            /* RMA is served only while the target reads its completion queue */
    bool emulates;            /* it does in software the RMA that its device lacks, and that with its own host */
    bool event_queue;         /* errors of its own go to an event queue, and with none bound it aborts */
    bool knows_initiators;    /* RMA fails unless the initiator is in the target's vector */
    bool unlocked_tables;     /* its vectors and keys have no lock, even under FI_THREAD_SAFE */
};

/* The SHIM_* variables. Each count runs down to the one call or packet that it spoils. */
struct settings {
    const struct profile *profile;
    char lacks[16];
    bool calm;
    uint64_t max_regions;
    uint64_t fail_setup, lose, flip_message, flip_write;
};

struct name {
    unsigned char bytes[32];
};

struct fabric {
    struct fid_fabric fid;
    struct fid_fabric *real;
    int domains, event_queues, listeners;
    bool connected;
};

struct domain {
    struct fid_domain fid;
    struct fabric *fabric;
    struct fid_domain *real;
    struct fi_info *real_info;
    struct region *by_key, *by_descriptor;
    struct endpoint *endpoints;
    int queues, vectors, shared_receives;
    int poller; /* watches the sockets of connected endpoints, or is -1 */
    pthread_t nic;
    bool threads;
    bool own_shm; /* FI_LOCAL_COMM was left on */
    bool closing;
};

struct vector {
    struct fid_av fid;
    struct domain *domain;
    struct slot {
        struct name name;
        bool used;
    } * slots;
    size_t count;
    int users;
};

struct region {
    struct fid_mr fid;
    struct domain *domain;
    struct endpoint *endpoint;
    char *base;
    size_t size;
    uint64_t access, key;
    bool enabled;
    int users;
    UT_hash_handle by_key, by_descriptor;
};

struct queue {
    struct fid_cq fid;
    struct domain *domain;
    struct endpoint *endpoint;
    struct operation *finished;
    size_t size, count; /* the size is 0 where it grows */
};

struct events {
    struct fid_eq fid;
    struct fabric *fabric;
    int users, errors;
    int error; /* the latest */
};

enum kind { SEND, RECEIVE, WRITE, READ, ATOMIC, ANSWER, PROBE, CONNECT, ACCEPT, REJECT, READY };

/* The header of a frame on the real provider. `size` bytes follow it in a SEND, a WRITE or an ANSWER. */
struct header {
    struct name source;
    enum kind kind;
    int error;
    enum fi_op op;
    enum fi_datatype type;
    uint64_t id; /* the operation that awaits it, or 0 */
    uint64_t address, key, size;
    uint64_t operand, compare;
};

struct frame {
    struct frame *prev, *next;
    struct path *path; /* NULL in a receive buffer */
    uint64_t due;
    char *place; /* of a write that has yet to land */
    size_t length;
    struct header header;
    char payload[];
};

/* The traffic from one endpoint to one peer. */
struct path {
    struct name name;
    fi_addr_t address;
    struct frame *waiting;
    size_t frames, operations;
    bool connected;
    uint64_t refused_since, last_sent;
    UT_hash_handle hh;
};

/* A call of the program's, from its post until its completion is read. */
struct operation {
    struct operation *prev, *next;
    enum kind kind;
    uint64_t id, due;
    int error;
    bool is_silent; /* an inject that holds a place in the queues, but is never reported */
    void *context;
    struct path *path;
    struct region *regions[3];
    const void *source;
    void *source_copy;
    void *target;
    size_t size;
    struct frame *arrival; /* lands in `target` only when the completion is read */
    UT_hash_handle by_id, by_context, by_target;
};

struct endpoint {
    struct fid_ep fid;
    struct endpoint *prev, *next;
    struct domain *domain;
    struct vector *vector;
    struct queue *queue;
    struct events *events;
    struct connection *connection; /* of which it is a part, or NULL */
    bool enabled;
    int regions;
    size_t inject_size, rx_depth;
    struct operation *receives, *by_id, *by_context, *by_target;
    size_t receive_count, unexpected_count;
    size_t match_entries; /* the profile's, or 0 where the environment lets software match */
    size_t transmits;     /* from their post until their completion is read */
    size_t writes;        /* those of them that are writes */
    struct frame *unexpected, *unserved, *landing;

    struct fid_ep *real;
    struct fid_cq *real_queue;
    struct fid_av *real_vector;
    struct name name;
    size_t name_size;
    struct path *paths;
    struct frame *held, *sent, *buffers[WIRE_RECEIVES];
};

/* rules.c. One lock guards everything; LOCKED holds it until the end of the block. */
extern struct settings settings;
extern uint64_t counts[SHIM_COUNTS];
extern _Thread_local bool inside_shim;
#define LOCKED __attribute__((cleanup(unlock), unused)) int locked = lock()
int lock(void);
void unlock(const int *unused);
void settings_load(void);
_Noreturn void breach(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define DEMAND(condition, ...) ((condition) ? (void)0 : breach(__VA_ARGS__))
void *allocate(size_t size);
void *object_new(size_t size, size_t class, struct fi_ops *ops, void *context);
void object_free(void *object);
bool count_down(uint64_t *count);
bool setup_fails(const char *call);
uint64_t random_below(uint64_t limit);
bool by_chance(uint64_t one_in);
uint64_t now(void);
uint64_t random_due(void);

/* profiles.c */
const struct profile *profile_called(const char *name);
bool device_lacks(const char *what);
bool is_emulated(const struct domain *domain, enum kind kind);

/* info.c */
struct fi_info *real_info_like(const struct fi_info *info);
struct fi_info *real_copy(const struct fi_info *info);
void real_info_free(struct fi_info *info);
int real_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);

/* domain.c, vector.c, queue.c, events.c, endpoint.c */
int fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **result, void *context);
int vector_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **result, void *context);
const struct name *vector_name(const struct vector *vector, fi_addr_t address);
bool vector_holds(const struct vector *vector, const struct name *name);
int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result, void *context);
void queue_add(struct queue *queue, struct operation *operation);
void queue_stray_error(struct queue *queue, int error);
int events_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result, void *context);
void events_report(struct endpoint *endpoint, int error);
int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result, void *context);

/* region.c */
extern struct fi_ops_mr region_ops;
struct region *region_for_buffer(struct endpoint *endpoint, const void *buffer, size_t size, void *descriptor,
                                 uint64_t access);
char *region_resolve(struct endpoint *endpoint, const struct header *request, uint64_t access);

/* post.c, operation.c */
extern struct fi_ops_msg message_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;
struct operation *operation_start(struct endpoint *endpoint, const struct operation *model);
void operation_withdraw(struct endpoint *endpoint, struct operation *operation);
void operation_finish(struct endpoint *endpoint, uint64_t id, int error, struct frame *arrival);
void operation_hand_back(struct operation *operation);
void operation_free(struct endpoint *endpoint, struct operation *operation);
void receives_match(struct endpoint *endpoint);

/* wire.c */
int wire_open(struct endpoint *endpoint);
void wire_close(struct endpoint *endpoint);
struct path *wire_path(struct endpoint *endpoint, const struct name *name);
struct frame *frame_new(const struct header *header, const void *payload, size_t size);
void frames_free(struct frame *list);
void wire_send(struct endpoint *endpoint, struct path *path, struct frame *frame, uint64_t due);
bool wire_progress(struct endpoint *endpoint);
void *nic_run(void *domain);

/* target.c */
bool atomic_supported(enum fi_datatype type, enum fi_op op);
size_t atomic_size(enum fi_datatype type);
/* Does a write, read or atomic, and returns its answer, or NULL if the key does not allow it. */
struct frame *target_access(struct endpoint *endpoint, const struct frame *frame);
void target_serve(struct endpoint *endpoint, const struct frame *frame);
void target_serve_in_software(struct endpoint *endpoint);
/* Lands the writes that are due by `time`, and all those from `source` unless that is NULL. */
void target_land(struct endpoint *endpoint, uint64_t time, const struct name *source);
