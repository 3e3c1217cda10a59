/* A strict RDMA provider, to be preloaded in front of libfabric.
 *
 * It answers for `tcp` and `net` under a name of its own, and carries every operation as a message of the real TCP
 * provider. A thread stands in for the NIC, so that a target need not poll. A breach of the provider's rules aborts.
 * Calls that the library never makes are left NULL.
 *
 *   SHIM_PROFILE=verbs|efa|cxi  the rules to demand; unset, the shim does nothing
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
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#define EXPORT __attribute__((visibility("default")))

enum { TX_DEPTH = 64, RX_DEPTH = 1024, WIRE_RECEIVES = 4 };
enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND };

struct profile {
    const char *name;
    int mr_mode;
    uint64_t mode;
    size_t inject_size, max_msg_size;
    bool atomics;
    bool early; /* even a delivery-complete write completes before it lands */
};

/* The SHIM_* variables. Each count runs down to the one call or packet that it spoils. */
struct settings {
    const struct profile *profile;
    bool calm;
    uint64_t max_regions;
    uint64_t fail_setup, lose, flip_message, flip_write;
};

struct name {
    unsigned char bytes[sizeof(struct sockaddr_in6)];
};

struct fabric {
    struct fid_fabric fid;
    struct fid_fabric *real;
    int domains;
};

struct domain {
    struct fid_domain fid;
    struct fabric *fabric;
    struct fid_domain *real;
    struct fi_info *real_info;
    struct region *by_key, *by_descriptor;
    struct endpoint *endpoints;
    int queues, vectors;
    pthread_t nic;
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
};

enum kind { SEND, RECEIVE, WRITE, READ, ATOMIC, ANSWER, PROBE };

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
    size_t length;
    struct header header;
    char payload[];
};

/* The traffic from one endpoint to one peer. */
struct path {
    struct name name;
    fi_addr_t address;
    struct frame *waiting;
    int frames, operations;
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
    void *context;
    struct path *path;
    struct region *regions[3];
    const void *source;
    void *source_copy;
    void *target;
    size_t size;
    struct frame *arrival; /* lands in `target` only when the completion is read */
    UT_hash_handle by_id, by_context;
};

struct endpoint {
    struct fid_ep fid;
    struct endpoint *prev, *next;
    struct domain *domain;
    struct vector *vector;
    struct queue *queue;
    bool enabled;
    int regions;
    struct operation *receives, *by_id, *by_context;
    size_t receive_count;
    struct frame *unexpected;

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

/* info.c */
struct fi_info *real_info_like(const struct fi_info *info);
void real_info_free(struct fi_info *info);
int real_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);

/* domain.c, vector.c, queue.c, endpoint.c */
int fabric_open(const struct fi_fabric_attr *attr, struct fid_fabric **result, void *context);
int vector_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **result, void *context);
const struct name *vector_name(const struct vector *vector, fi_addr_t address);
int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result, void *context);
void queue_stray_error(struct queue *queue, int error);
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
void operation_finish(struct endpoint *endpoint, uint64_t id, int error, struct frame *arrival);
void operation_hand_back(struct operation *operation);
void operation_free(struct endpoint *endpoint, struct operation *operation);
void receives_match(struct endpoint *endpoint);

/* wire.c */
int wire_open(struct endpoint *endpoint);
void wire_close(struct endpoint *endpoint);
struct path *wire_path(struct endpoint *endpoint, const struct name *name);
struct frame *frame_new(const struct header *header, const void *payload, size_t size);
void wire_send(struct endpoint *endpoint, struct path *path, struct frame *frame, uint64_t due);
bool wire_progress(struct endpoint *endpoint);
void *nic_run(void *domain);

/* target.c */
bool atomic_supported(enum fi_datatype type, enum fi_op op);
size_t atomic_size(enum fi_datatype type);
void target_serve(struct endpoint *endpoint, const struct frame *frame);
