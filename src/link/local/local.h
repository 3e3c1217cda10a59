/* The local link's inner parts.
 *
 * Each port has an inbox, an anonymous file that peers open through /proc/PID/fd. Only the same user can do that, and a
 * crash leaves no file behind. A sender claims a slot in the inbox, which holds a ring for each stream.
 *
 * A large packet stands in one of the inbox's chunks, which all senders share, and its ring only names that. So the few
 * chunks stay in the cache, and no ring has to grow for a stream. With no chunk free, the packet takes the ring.
 *
 * The owner polls only the slots that were used lately. The sender of any other slot must call, by setting its bit in
 * `callers`. If the owner sleeps, a sender wakes it by writing to its bell, which is a pipe. */
#pragma once
#include "base/error.h"
#include "base/extents.h"
#include "base/lock.h"
#include "link/link.h"
#include "link/local/ring.h"

enum { INBOX_SLOTS = LOCAL_MAX_SENDERS, INBOX_WORDS = INBOX_SLOTS / 64 };

enum {
    INBOX_CHUNKS = 16,
    /* A packet gathers records up to this size, and a larger one takes a chunk. */
    LOCAL_GATHER = (8 << 10) + PACKET_OVERHEAD,
    /* A stamp's size has the number of the chunk, from 1, above this bit. */
    CHUNK_SHIFT = 24,
    /* The user of a chunk whose pages the owner is giving back. */
    CHUNK_OF_OWNER = INBOX_SLOTS + 1,
};

/* A descriptor in another process. The inode tells whether the number still means the same file. */
struct far_file {
    uint64_t inode;
    int32_t pid, descriptor;
};

struct local_name {
    struct far_file inbox;
    uint64_t nonce;
};

/* The inbox's owner writes these once, before any peer has the inbox's name. */
struct inbox_facts {
    uint64_t nonce;         /* the owner's random number, which identifies its link */
    uint64_t nonce_address; /* a peer reads the nonce there, to test cross-memory attach */
    uint64_t ring_size;
    uint64_t heap_size;
    struct far_file bell, heap;
};

struct inbox {
    struct inbox_facts facts;
    atomic_uint closed;
    _Alignas(APART) atomic_uint sleeping;  /* not 0 while the owner sleeps, and different for each sleep */
    _Alignas(APART) atomic_uint called;    /* some bit of `callers` is set */
    _Atomic uint64_t callers[INBOX_WORDS]; /* a bit for each slot that asks to be polled */
    _Alignas(APART) _Atomic uint64_t presence;
    _Alignas(APART) atomic_uint chunk_users[INBOX_CHUNKS]; /* the number of a slot, from 1; or 0 for a free chunk */
    _Alignas(APART) atomic_int senders[INBOX_SLOTS];       /* each slot's pid, or 0 */
};

/* A slot's first page; its rings follow. */
struct slot {
    atomic_uint polled; /* the owner polls these rings, so the sender need not call */
    atomic_uint closed;
    struct {
        _Alignas(APART) atomic_uint position;
    } freed[LINK_STREAMS];
};

struct local_link {
    struct link link;
    uint64_t nonce;
    size_t ring_size, slot_size, chunk_size;
    size_t inbox_size; /* with the chunks, which end it */
    bool cross_memory, allows_tracing;
    struct link_port *first_port; /* until open_port hands it out */

    struct far_file heap_file;
    char *heap;
    struct guard guard; /* protects the fields below */
    struct extents extents;
    struct far_heap *far_heaps;
    int spare; /* gives way to a peer's inbox, so that we can answer though descriptors have run out */
};

struct local_route {
    struct link_route route;
    struct ring rings[LINK_STREAMS];
    struct inbox *inbox;
    struct slot *slot;
    unsigned index;
    unsigned chunk; /* the number, from 1, of the chunk that we have claimed for our next large packet; or 0 */
    int bell;       /* opened when the peer is first found asleep */
    struct local_link *local;
    struct inbox_facts facts; /* our copy, which the peer cannot change */
    pid_t pid;
    pid_t thread; /* through which we reach its memory: the main one, for as long as that runs */
    struct far_heap *far_heap;
};

static inline struct local_link *local_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct local_link, link);
}

static inline struct local_route *local_route_of(struct link_route *route)
{
    return CONTAINER_OF(route, struct local_route, route);
}

static inline size_t slot_offset(const struct local_link *local, size_t index)
{
    return local->inbox_size + index * local->slot_size;
}

static inline char *chunk_at(const struct local_link *local, struct inbox *inbox, size_t index)
{
    return (char *)inbox + local->inbox_size - (INBOX_CHUNKS - index) * local->chunk_size;
}

/* link.c */
void slot_rings(const struct local_link *local, struct slot *slot, struct ring rings[LINK_STREAMS]);

/* file.c. shared_file_create makes a file of a fixed size and maps it. The others return -1 or NULL on failure. */
int shared_file_create(const char *name, size_t size, struct far_file *file, void **mapping);
int far_file_describe(int descriptor, struct far_file *file);
int far_file_open(const struct far_file *file, size_t size);
/* Whether its process has closed it or exited, as against hiding it from us. */
bool far_file_is_gone(const struct far_file *file);
void *shared_file_map(int descriptor, size_t offset, size_t size);

/* port.c */
int local_open_port(struct link *link, unsigned index, struct link_port **opened);
void local_close_port(struct link_port *base);
int local_poll(struct link_port *base);
int local_arm(struct link_port *base);
int local_tidy(struct link_port *base);

/* route.c */
int local_connect(struct link_port *port, const void *name, size_t name_size, struct link_way way,
                  struct link_route **connected);
void local_disconnect(struct link_route *base);
enum link_evidence local_probe(struct link_route *base, bool suspect);
int local_inject(void *base, unsigned stream, const void *packet, size_t size);

/* cross.c */
bool cross_memory_works(struct local_route *route);
int local_move_list(struct link_route *base, bool writes, const struct iovec *here, const struct iovec *there,
                    size_t count, const struct link_grant *grant);
int local_write(struct link_route *base, const struct link_transfer *transfer, struct link_request *request);
int local_read(struct link_route *base, const struct link_transfer *transfer, struct link_request *request);

/* tracing.c */
void tracing_allow(void);
void tracing_end(void);

/* heap.c */
void heap_open(struct local_link *local, size_t size);
void heap_close(struct local_link *local);
int local_allocate(struct link *link, size_t size, void **address, uint64_t *heap_offset);
void local_release(struct link *link, void *address, size_t size);
int local_map(struct link_route *base, size_t end, bool for_good, char **start, size_t *size);
void local_unmap(struct local_route *route);
