/* Opening and closing the local link. */
#include "base/host.h"
#include "base/random.h"
#include "link/local/local.h"
#include <stdlib.h>
#include <sys/resource.h>

enum {
    SMALLEST_RING = 64 << 10,
    LARGEST_TRANSFER = 16 << 20,
    LARGEST_INBOX = 512 << 20,
    HEAP_SHARE = 8, /* under ulimit -v, the heap takes at most one part in so many */
};

void slot_rings(const struct local_link *local, struct slot *slot, struct ring rings[LINK_STREAMS])
{
    char *first = (char *)slot + local->slot_size - LINK_STREAMS * local->ring_size;
    for (size_t i = 0; i < LINK_STREAMS; i++)
        rings[i] = (struct ring){.bytes = first + i * local->ring_size,
                                 .at = (void *)(first + i * local->ring_size),
                                 .size = (uint32_t)local->ring_size,
                                 .shared_freed = &slot->freed[i].position};
}

static void close_link(struct link *link)
{
    struct local_link *local = local_link_of(link);
    if (local->first_port)
        local_close_port(local->first_port);
    if (local->allows_tracing)
        tracing_end();
    heap_close(local);
    close_descriptor(&local->spare);
    explicit_bzero(&local->nonce, sizeof local->nonce);
    free(local);
}

static const struct link_ops ops = {
    .close = close_link,
    .open_port = local_open_port,
    .close_port = local_close_port,
    .poll = local_poll,
    .arm = local_arm,
    .tidy = local_tidy,
    .connect = local_connect,
    .disconnect = local_disconnect,
    .probe = local_probe,
    .inject = local_inject,
    .write = local_write,
    .read = local_read,
    .move_list = local_move_list,
    .allocate = local_allocate,
    .release = local_release,
    .map = local_map,
};

int local_link_open(const struct params *params, size_t max_packet, bool threads, struct link **link)
{
    /* Growing a file past RLIMIT_FSIZE would raise SIGXFSZ. */
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_cur < LARGEST_INBOX)
        return fail(-ENOTSUP, "the limit on file size is too low for the local link; raise it, or set local=off");
    struct local_link *local = calloc(1, sizeof *local);
    if (!local)
        return fail_memory();
    local->link = (struct link){.ops = &ops,
                                .name = "local",
                                .max_packet = max_packet,
                                .long_packet = max_packet,
                                .max_inject = max_packet,
                                .max_transfer = LARGEST_TRANSFER,
                                .gather = min_u64(LOCAL_GATHER, max_packet),
                                .target_polls = true,
                                .admits = true,
                                .has_rings = true};
    local->nonce = random_draw();
    local->spare = spare_descriptor();
    local->cross_memory = params->cross_memory;
    if ((local->allows_tracing = params->cross_memory && params->allow_ptrace))
        tracing_allow();
    for (local->ring_size = SMALLEST_RING; local->ring_size <= 2 * (size_t)ring_entry_size(max_packet);)
        local->ring_size *= 2;
    local->slot_size = round_up(sizeof(struct slot), host_page_size()) + LINK_STREAMS * local->ring_size;
    local->chunk_size = round_up(max_packet, host_page_size());
    local->inbox_size = round_up(sizeof(struct inbox), host_page_size()) + INBOX_CHUNKS * local->chunk_size;
    guard_init(&local->guard, threads);
    struct rlimit address_space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    size_t most = min_u64(limit.rlim_cur, address_space.rlim_cur / HEAP_SHARE);
    heap_open(local, min_u64(params->shared_heap, most) & ~(host_page_size() - 1));
    struct link_port *port = NULL;
    int status = local_open_port(&local->link, 0, &port);
    local->first_port = port;
    if (status < 0)
        close_link(&local->link);
    else
        *link = &local->link;
    return status;
}
