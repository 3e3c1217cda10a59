/* What peers cost while they are idle, on the link that BTL_PROVIDER and BTL_LOCAL choose:
 *   resident   the memory of a process with one context and one peer
 *   add        the time and the bytes for 10,000 and 100,000 procs
 *   progress   an idle progress call with 10 procs and with 100,000
 * The many procs are copies of our own address under other ids, and nothing is sent to them. Times are the best of
 * several runs, in processor time. */
#include "must.h"
#include "wire/address.h"
#include <btl/btl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TAG = 1, FEW = 10, SOME = 10000, MANY = 100000, RUNS = 7, CALLS = 50000, ROUND_TRIPS = 1000 };

static double processor_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Returns the value of the line `name` in /proc/self/status, in MiB. */
static double status_of(const char *name)
{
    char line[256];
    double kib = 0;
    FILE *file = fopen("/proc/self/status", "r");
    need(file, "/proc/self/status cannot be read");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            kib = strtod(line + strlen(name), NULL);
    fclose(file);
    return kib / 1024;
}

static void count(const struct btl_message *message, void *arrived)
{
    (void)message;
    ++*(int *)arrived;
}

static btl_module *open_and_talk(int socket)
{
    static int arrived;
    char theirs[4096];
    btl_module *module;
    btl_endpoint *peer;
    struct btl_address ours;
    must(btl_open(NULL, &module));
    must(btl_set_handler(module, TAG, count, &arrived));
    must(btl_get_address(module, &ours));
    ssize_t size = write(socket, ours.bytes, ours.size) > 0 ? read(socket, theirs, sizeof theirs) : -1;
    need(size > 0, "the other process gave no address");
    must(btl_add_procs(module, 1, &(struct btl_address){theirs, (size_t)size}, &peer, NULL));
    btl_context *context = btl_context_current(module);
    for (int sent = 0; sent < ROUND_TRIPS; sent++) {
        must(btl_send(context, peer, TAG, &sent, sizeof sent, 0));
        while (arrived <= sent)
            must(btl_wait(context, NULL, -1));
    }
    return module;
}

static void measure_resident(void)
{
    int sockets[2];
    need(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0, "no socket pair can be made");
    pid_t child = fork();
    need(child >= 0, "no process can be started");
    close(sockets[child != 0]);
    double before = status_of("VmRSS:");
    btl_module *module = open_and_talk(sockets[child == 0]);
    if (child) {
        struct btl_attributes attributes = {.size = sizeof attributes};
        must(btl_get_attributes(module, &attributes));
        printf("libfabric %u.%u, provider %s, link %s\n", attributes.fabric_major, attributes.fabric_minor,
               attributes.provider, btl_link_name(btl_context_current(module), btl_self(module)));
        printf("resident  %.1f MiB with one context and one peer (%.1f private, %.1f shared); %.1f before open\n",
               status_of("VmRSS:"), status_of("RssAnon:"), status_of("RssShmem:"), before);
    }
    must(btl_close(module));
    if (!child)
        exit(0);
    waitpid(child, NULL, 0);
}

static struct btl_address *make_addresses(btl_module *module, size_t count)
{
    const size_t summed = offsetof(struct address, family);
    struct btl_address ours;
    must(btl_get_address(module, &ours));
    size_t stride = round_up(ours.size, 8);
    struct btl_address *addresses = malloc(count * (sizeof *addresses + stride));
    need(addresses, "memory has run out");
    for (size_t i = 0; i < count; i++) {
        struct address *copy = memcpy((char *)(addresses + count) + i * stride, ours.bytes, ours.size);
        copy->proc = i;
        copy->checksum = (uint32_t)hash_bytes((char *)copy + summed, ours.size - summed, 0);
        addresses[i] = (struct btl_address){copy, ours.size};
    }
    return addresses;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

struct cost {
    double add, progress, bytes;
};

static double least(double best, double value)
{
    return best == 0 || value < best ? value : best;
}

static void measure_procs(size_t procs, struct cost *best)
{
    static btl_endpoint *endpoints[MANY];
    btl_module *module;
    must(btl_open(NULL, &module));
    btl_context *context = btl_context_current(module);
    struct btl_address *addresses = make_addresses(module, procs);

    /* Give free pages back to the kernel, so that a small run pays for fresh pages as a large one does. */
    malloc_trim(0);
    size_t bytes = heap_bytes();
    double start = processor_seconds();
    must(btl_add_procs(module, procs, addresses, endpoints, NULL));
    best->add = least(best->add, processor_seconds() - start);
    best->bytes = (double)(heap_bytes() - bytes) / (double)procs;

    start = processor_seconds();
    for (int i = 0; i < CALLS; i++)
        must(btl_progress(context));
    best->progress = least(best->progress, (processor_seconds() - start) / CALLS);
    free(addresses);
    must(btl_close(module));
}

int main(void)
{
    struct cost few = {0}, some = {0}, many = {0};
    measure_resident();
    for (int run = 0; run < RUNS; run++) {
        measure_procs(FEW, &few);
        measure_procs(SOME, &some);
        measure_procs(MANY, &many);
    }
    printf("add       %d procs in %.1f ms, %.0f bytes each; %.1f times the time and %.1f times the bytes of %d\n", MANY,
           many.add * 1e3, many.bytes, many.add / some.add, many.bytes * MANY / (some.bytes * SOME), SOME);
    printf("progress  %.1f ns with %d idle procs, %.1f ns with %d\n", few.progress * 1e9, FEW, many.progress * 1e9,
           MANY);
    return 0;
}
