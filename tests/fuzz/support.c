#include "support.h"
#include <stdlib.h>

btl_module *target;

void expectation_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false (last error: %s)\n", file, line, condition, btl_last_error());
    abort();
}

void seed(const void *bytes, size_t size)
{
    static unsigned count;
    char path[4096];
    const char *folder = getenv("FUZZ_SEEDS");
    if (!folder)
        return;
    snprintf(path, sizeof path, "%s/seed-%u", folder, count++);
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void *copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size);
    EXPECT(copy);
    return memcpy(copy, bytes, size);
}

/* Closes the module at exit. LeakSanitizer does not look inside an open module, and would report all that it holds as
 * leaked. */
static void close_module(void)
{
    btl_close(target);
}

void open_module(bool local)
{
    /* Cross-memory attach is off, because with it the kernel would write where ASan cannot see. */
    const char *params[] = {local ? "local=on" : "local=off", "cross_memory=off", "shared_heap=64k", "close_timeout=0",
                            NULL};
    EXPECT(btl_open(&(struct btl_options){sizeof(struct btl_options), BTL_OPEN_PROC, 0, params}, &target) == 0);
    atexit(close_module);
}

union address_bytes peer_address(const struct address *ours, uint64_t proc)
{
    union address_bytes peer = {0};
    EXPECT(ours->size <= sizeof peer);
    memcpy(&peer, ours, ours->size);
    peer.head.proc = proc;
    peer.head.life = peer.head.token = peer.head.host = peer.head.pid = 2;
    reseal_address(&peer, ours->size);
    return peer;
}

void reseal_address(void *bytes, size_t size)
{
    const size_t summed = offsetof(struct address, family);
    struct address head;
    if (size < sizeof head)
        return;
    memcpy(&head, bytes, sizeof head);
    if (head.size < sizeof head || head.size > size)
        return;
    head.checksum = (uint32_t)hash_bytes((char *)bytes + summed, head.size - summed, 0);
    memcpy(bytes, &head, sizeof head);
}

/* There is no peer to give way to, and on a busy machine each yield would cost a time slice. */
int __wrap_sched_yield(void)
{
    return 0;
}
