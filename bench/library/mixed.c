/* The latency of two ranks on the local link, before and after each has talked to a third over the fabric. That one
 * sleeps while they are timed. They form no job, whose own traffic could reach it sooner. */
#include "ranks.h"

enum { FAR = 2, RANKS, TAG = 1, STEPS = 200000 };

static btl_context *context;
static btl_endpoint *peers[RANKS];
static int arrived;

static void on_message(const struct btl_message *message, void *unused)
{
    (void)message;
    (void)unused;
    arrived++;
}

static void send_to(int peer)
{
    int status;
    while ((status = btl_send(context, peers[peer], TAG, "8 bytes", 8, 0)) == -EAGAIN)
        check(btl_progress(context));
    check(status);
}

static void receive(void)
{
    while (!arrived)
        check(btl_progress(context));
    arrived--;
}

static void pingpong(void)
{
    if (rank == 1)
        receive();
    send_to(!rank);
    if (rank == 0)
        receive();
}

static void time_the_pair(const char *name)
{
    meet();
    if (rank != FAR)
        report(name, median_step(pingpong, STEPS) / 2 * 1e6, "us");
    meet();
}

/* The far rank answers each of the two, and so acknowledges its message. */
static void meet_the_far_rank(void)
{
    if (rank != FAR) {
        send_to(FAR);
        receive();
        require(strcmp(btl_link_name(context, peers[FAR]), "local") != 0, "reaching the far rank by the fabric");
    } else {
        receive(), receive();
        send_to(0), send_to(1);
    }
    for (double end = now() + 0.2; now() < end; sched_yield())
        check(btl_progress(context));
}

static void add_everyone(btl_module *module)
{
    struct card {
        size_t size;
        char bytes[BTL_MAX_ADDRESS_SIZE];
    } mine = {0}, all[RANKS];
    struct btl_address address;
    check(btl_get_address(module, &address));
    memcpy(mine.bytes, address.bytes, mine.size = address.size);
    gather(&mine, all, sizeof mine, NULL);
    for (int peer = 0; peer < RANKS; peer++)
        check(btl_add_procs(module, 1, &(struct btl_address){all[peer].bytes, all[peer].size}, &peers[peer], NULL));
}

int main(void)
{
    btl_module *module;
    ranks_fork(RANKS);
    use_cores(rank > 0, 1);
    const char *params[] = {rank == FAR ? "local=off" : "local=on", NULL};
    check(btl_open(
        &(struct btl_options){.size = sizeof(struct btl_options), .flags = BTL_OPEN_ONE_THREAD, .params = params},
        &module));
    context = btl_context_current(module);
    check(btl_set_handler(module, TAG, on_message, NULL));
    add_everyone(module);
    time_the_pair("no_far_peer");
    meet_the_far_rank();
    time_the_pair("a_far_peer");
    check(btl_close(module));
    return ranks_end();
}
