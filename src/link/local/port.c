/* The reading side: an inbox, and the slots in it that are worth polling. */
#include "base/host.h"
#include "link/local/local.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BURST = 8,        /* packets from one ring in one poll, so that no sender starves another */
    EXIT_CHECKS = 16, /* senders whose process one local_tidy checks */
};

struct reader {
    struct ring rings[LINK_STREAMS];
    struct slot *slot;
    uint32_t tidied_at; /* the sum of the positions at the last tidy */
    bool active, broken;
};

struct local_port {
    struct link_port port;
    struct inbox *inbox;
    unsigned active_count;
    unsigned depth;
    unsigned sleeps; /* how often the port has been armed */
    bool armed;
    bool used_chunks, has_chunk_pages; /* since the last tidy; and since their pages were last given back */
    unsigned next_check;
    int bell; /* the writing end of the pipe whose other end is the port's descriptor */
    struct far_file file;
    struct reader *active[INBOX_SLOTS];
    struct reader readers[INBOX_SLOTS];
};

static struct local_port *local_port_of(struct link_port *port)
{
    return CONTAINER_OF(port, struct local_port, port);
}

void local_close_port(struct link_port *base)
{
    struct local_port *port = local_port_of(base);
    if (port->inbox) {
        store_release(&port->inbox->closed, 1);
        munmap(port->inbox, slot_offset(local_link_of(base->link), INBOX_SLOTS));
    }
    close_descriptor(&port->file.descriptor);
    close_descriptor(&port->bell);
    close_descriptor(&base->descriptor);
    pages_free(port, sizeof *port);
}

static int open_inbox(struct local_link *local, struct local_port *port)
{
    void *mapping;
    int ends[2];
    int status = shared_file_create("btlofi-inbox", slot_offset(local, INBOX_SLOTS), &port->file, &mapping);
    if (status < 0)
        return status;
    port->inbox = mapping;
    port->port.presence = &port->inbox->presence;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno("making a pipe");
    port->port.descriptor = ends[0];
    port->bell = ends[1];
    port->inbox->facts = (struct inbox_facts){.nonce = local->nonce,
                                              .nonce_address = (uintptr_t)&local->nonce,
                                              .ring_size = local->ring_size,
                                              .heap_size = local->extents.size,
                                              .heap = local->heap_file};
    return far_file_describe(port->bell, &port->inbox->facts.bell) < 0 ? fail_errno("fstat") : 0;
}

int local_open_port(struct link *link, unsigned index, struct link_port **opened)
{
    struct local_link *local = local_link_of(link);
    (void)index;
    if (local->first_port) {
        *opened = local->first_port;
        local->first_port = NULL;
        return 0;
    }
    struct local_port *port = pages_allocate(sizeof *port);
    if (!port)
        return fail_memory();
    port->port = (struct link_port){.ops = link->ops, .link = link, .descriptor = -1};
    port->bell = port->file.descriptor = -1;
    int status = open_inbox(local, port);
    if (status < 0) {
        local_close_port(&port->port);
        return status;
    }
    struct local_name name = {.inbox = port->file, .nonce = local->nonce};
    memcpy(port->port.name, &name, sizeof name);
    port->port.name_size = sizeof name;
    *opened = &port->port;
    return 0;
}

static struct reader *reader_at(struct local_port *port, size_t index)
{
    struct reader *reader = &port->readers[index];
    if (!reader->slot) {
        const struct local_link *local = local_link_of(port->port.link);
        reader->slot = (void *)((char *)port->inbox + slot_offset(local, index));
        slot_rings(local, reader->slot, reader->rings);
    }
    return reader;
}

static void activate(struct local_port *port, struct reader *reader)
{
    if (reader->active || reader->broken)
        return;
    reader->active = true;
    store_relaxed(&reader->slot->polled, 1);
    port->active[port->active_count++] = reader;
}

static COLD void answer_callers(struct local_port *port)
{
    atomic_exchange(&port->inbox->called, 0);
    for (size_t word = 0; word < INBOX_WORDS; word++) {
        uint64_t bits = atomic_load(&port->inbox->callers[word]) ? atomic_exchange(&port->inbox->callers[word], 0) : 0;
        for (; bits; bits &= bits - 1)
            activate(port, reader_at(port, word * 64 + (size_t)__builtin_ctzll(bits)));
    }
}

static COLD void give_up_on(struct local_port *port, struct reader *reader)
{
    if (!reader->broken)
        port->port.deliver(port->port.owner, reader->slot, 0);
    reader->broken = true;
}

/* Returns false unless the size in a stamp names a chunk, and a packet that fits it. */
static NOINLINE bool read_chunk(struct local_port *port, struct ring *ring, uint32_t stamped)
{
    const struct local_link *local = local_link_of(port->port.link);
    uint32_t index = (stamped >> CHUNK_SHIFT) - 1, size = stamped & ((1U << CHUNK_SHIFT) - 1);
    if (index >= INBOX_CHUNKS || size > local->chunk_size)
        return false;
    ring_advance(ring, CACHE_LINE);
    port->used_chunks = true;
    port_show_presence(&port->port, clock_now());
    port->port.deliver(port->port.owner, chunk_at(local, port->inbox, index), size);
    store_release(&port->inbox->chunk_users[index], 0);
    return true;
}

static ALWAYS_INLINE int drain(struct local_port *port, struct reader *reader, struct ring *ring)
{
    int count = 0;
    for (uint32_t size; count < BURST && ring_peek(ring, &size); count++) {
        const char *packet = (const char *)ring->at;
        if (likely(size - 1 < ring_to_end(ring))) {
            ring_advance(ring, ring_entry_size(size));
            ring->reading++;
            port->port.deliver(port->port.owner, packet, size);
            ring->reading--;
        } else if (size == RING_WRAP) {
            ring_advance(ring, ring_to_end(ring));
        } else if (!read_chunk(port, ring, size)) {
            give_up_on(port, reader);
            break;
        }
        if (!ring->reading)
            store_release(ring->shared_freed, ring->position);
    }
    return count;
}

static NOINLINE int read_from(struct local_port *port, unsigned first)
{
    int count = 0;
    port->depth++;
    for (unsigned i = first; i < port->active_count; i++) {
        struct reader *reader = port->active[i];
        count += drain(port, reader, &reader->rings[0]);
        count += drain(port, reader, &reader->rings[1]);
    }
    if (count >= BURST)
        port_show_presence(&port->port, clock_now());
    port->depth--;
    return count;
}

static COLD int wake_and_read(struct local_port *port)
{
    if (port->armed)
        store_relaxed(&port->inbox->sleeping, 0);
    port->armed = false;
    if (load_relaxed(&port->inbox->called))
        answer_callers(port);
    return read_from(port, 0);
}

/* A poll that finds nothing makes no function call, which keeps idle progress cheap. */
int local_poll(struct link_port *base)
{
    struct local_port *port = local_port_of(base);
    uint32_t size;
    if (unlikely(port->armed || load_relaxed(&port->inbox->called)))
        return wake_and_read(port);
    for (unsigned i = 0; i < port->active_count; i++)
        if (ring_peek(&port->active[i]->rings[0], &size) || ring_peek(&port->active[i]->rings[1], &size))
            return read_from(port, i);
    return 0;
}

static bool has_packets(const struct reader *reader)
{
    uint32_t size;
    return !reader->broken && (ring_peek(&reader->rings[0], &size) || ring_peek(&reader->rings[1], &size));
}

int local_arm(struct link_port *base)
{
    struct local_port *port = local_port_of(base);
    char wakeups[256];
    while (read(base->descriptor, wakeups, sizeof wakeups) == sizeof wakeups)
        continue;
    port->armed = true;
    store_relaxed(&port->inbox->sleeping, ++port->sleeps << 1 | 1);
    full_fence();
    for (unsigned i = 0; i < port->active_count; i++)
        if (has_packets(port->active[i]))
            return -EAGAIN;
    return load_relaxed(&port->inbox->called) ? -EAGAIN : 0;
}

/* Stops polling the slots that have been silent since the last tidy. */
static void retire_silent(struct local_port *port)
{
    for (unsigned i = port->active_count; i-- > 0;) {
        struct reader *reader = port->active[i];
        uint32_t before = reader->tidied_at;
        reader->tidied_at = reader->rings[0].position + reader->rings[1].position;
        if (reader->tidied_at != before)
            continue;
        store_relaxed(&reader->slot->polled, 0);
        full_fence();
        reader->active = false;
        port->active[i] = port->active[--port->active_count];
        if (has_packets(reader))
            activate(port, reader);
    }
}

/* Frees the slots of senders that have closed or died, once all that they wrote has been read. */
static void reclaim_slots(struct local_port *port)
{
    const struct local_link *local = local_link_of(port->port.link);
    unsigned checks = 0, first = port->next_check;
    for (unsigned turn = 0; turn < INBOX_SLOTS; turn++) {
        unsigned index = (first + turn) % INBOX_SLOTS;
        pid_t sender = load_acquire(&port->inbox->senders[index]);
        struct reader *reader = sender ? reader_at(port, index) : NULL;
        if (!reader || reader->active)
            continue;
        bool gone = load_acquire(&reader->slot->closed);
        if (!gone && checks++ < EXIT_CHECKS) {
            gone = process_has_exited(sender);
            port->next_check = index + 1;
        }
        if (gone && has_packets(reader)) {
            activate(port, reader);
        } else if (gone && madvise(reader->slot, local->slot_size, MADV_REMOVE) == 0) {
            *reader = (struct reader){0};
            for (size_t chunk = 0; chunk < INBOX_CHUNKS; chunk++)
                atomic_compare_exchange_strong(&port->inbox->chunk_users[chunk], &(unsigned){index + 1}, 0);
            store_release(&port->inbox->senders[index], 0);
        }
    }
}

/* Gives the chunks' pages back once no large packet has come for a while. */
static void trim_chunks(struct local_port *port)
{
    const struct local_link *local = local_link_of(port->port.link);
    for (size_t chunk = 0; chunk < INBOX_CHUNKS && port->has_chunk_pages && !port->used_chunks; chunk++) {
        if (!atomic_compare_exchange_strong(&port->inbox->chunk_users[chunk], &(unsigned){0}, CHUNK_OF_OWNER))
            continue;
        madvise(chunk_at(local, port->inbox, chunk), local->chunk_size, MADV_REMOVE);
        store_release(&port->inbox->chunk_users[chunk], 0);
    }
    port->has_chunk_pages = port->used_chunks;
    port->used_chunks = false;
}

int local_tidy(struct link_port *base)
{
    struct local_port *port = local_port_of(base);
    if (port->depth == 0) {
        retire_silent(port);
        reclaim_slots(port);
        trim_chunks(port);
    }
    return 0;
}
