/* What a piece of a list costs, and how the time of allocations grows with their number. */
#include "../probes/pair.h"
#include <btl/btl.h>
#include <string.h>

enum { PIECES = 4096, WORD = 8, SPAN = 2 * PIECES * WORD, DONE = 1, FEW_REGIONS = 2000 };

static btl_module *module;
static btl_context *context;
static btl_endpoint *peer;
static struct btl_piece pieces[PIECES];
static char local[SPAN], plain[SPAN];
static struct {
    uint64_t address;
    char key[BTL_MAX_KEY_SIZE];
} mine, theirs;
static int done;

static void check(int result)
{
    require(result >= 0, result < 0 ? btl_last_error() : "");
}

static void put_list(void)
{
    check(btl_putv(context, peer, pieces, PIECES, theirs.key, 0, NULL));
    check(btl_flush(context, peer));
}

static void get_list(void)
{
    check(btl_getv(context, peer, pieces, PIECES, theirs.key, 0, NULL));
    check(btl_flush(context, peer));
}

static void put_whole(void)
{
    check(btl_put(context, peer, local, (size_t)PIECES * WORD, theirs.address, theirs.key, 0, NULL));
    check(btl_flush(context, peer));
}

static void copy_list(void)
{
    for (size_t i = 0; i < PIECES; i++)
        memcpy(plain + (pieces[i].address - theirs.address), pieces[i].local, pieces[i].size);
    __asm__ volatile("" : : "r"(plain) : "memory");
}

static double allocate(long count)
{
    void *memory;
    btl_region *region;
    double start = now();
    for (long i = 0; i < count; i++)
        check(btl_allocate(module, WORD, BTL_READ, &memory, &region));
    return now() - start;
}

static void measure(void)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } ways[] = {{"putv", put_list}, {"getv", get_list}, {"one_put", put_whole}, {"memcpy_each", copy_list}};
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = (struct btl_piece){local + i * WORD, theirs.address + 2 * i * WORD, WORD};
    printf("%s link\n", btl_link_name(context, peer));
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        report(ways[i].name, median_step(ways[i].step, 200) / PIECES * 1e9, "ns for 8 bytes");
    double few = allocate(FEW_REGIONS);
    report("ten_times_the_allocations", allocate(10L * FEW_REGIONS) / few, "times the time");
    check(btl_send(context, peer, DONE, "", 0, 0));
}

static void on_done(const struct btl_message *message, void *unused)
{
    (void)message;
    (void)unused;
    done = 1;
}

int main(void)
{
    char bytes[BTL_MAX_ADDRESS_SIZE];
    struct btl_address address;
    btl_region *region;
    void *memory;
    pair_fork();
    check(btl_open(&(struct btl_options){.size = sizeof(struct btl_options), .flags = BTL_OPEN_ONE_THREAD}, &module));
    context = btl_context_current(module);
    check(btl_set_handler(module, DONE, on_done, NULL));
    check(btl_get_address(module, &address));
    require(write(link_fd, address.bytes, address.size) > 0, "write");
    ssize_t size = read(link_fd, bytes, sizeof bytes);
    require(size > 0, "read");
    check(btl_add_procs(module, 1, &(struct btl_address){bytes, (size_t)size}, &peer, NULL));
    check(btl_allocate(module, SPAN, BTL_READ | BTL_WRITE, &memory, &region));
    check(btl_region_key(region, mine.key));
    mine.address = (uintptr_t)memory;
    pair_swap(&mine, &theirs, sizeof mine);
    if (rank == 0)
        measure();
    while (rank == 1 && !done)
        check(btl_progress(context));
    check(btl_close(module));
    wait(NULL);
    return 0;
}
