/* The rate of 8-byte messages sent to several peers in turn. One process drives; the other holds a module for each
 * peer. A window is 64 messages in all. An answer from every peer ends it, or with WINDOWS only the last of so many,
 * which then have one progress call between them. */
#include "../probes/pair.h"
#include <btl/btl.h>

enum { WINDOW = 64, MOST_PEERS = 64, PING = 0, LAST = 1, PONG = 2, DONE = 3 };

static btl_module *modules[MOST_PEERS];
static btl_endpoint *peers[MOST_PEERS];
static btl_context *context;
static int windows = 1, peer_count, answers, done;

static void check(int result)
{
    require(result >= 0, result < 0 ? btl_last_error() : "");
}

static void on_message(const struct btl_message *message, void *unused)
{
    (void)unused;
    answers += message->tag == PONG;
    done += message->tag == DONE;
    if (message->tag == LAST)
        check(btl_reply(message, PONG, NULL, 0, NULL, 0, 0));
}

static btl_module *open_module(void)
{
    btl_module *module;
    struct btl_options options = {
        .size = sizeof options, .flags = BTL_OPEN_ONE_THREAD, .params = (const char *const[]){"interface=lo", NULL}};
    check(btl_open(&options, &module));
    for (unsigned tag = PING; tag <= DONE; tag++)
        check(btl_set_handler(module, tag, on_message, NULL));
    return module;
}

static void post(int peer, unsigned tag)
{
    uint64_t word = 1;
    int result;
    while ((result = btl_send(context, peers[peer], tag, &word, sizeof word, 0)) == -EAGAIN)
        check(btl_progress(context));
    check(result);
}

static void window(void)
{
    for (int left = windows; left-- > 0;) {
        for (int i = 0; i < WINDOW; i++)
            post(i % peer_count, left || i < WINDOW - peer_count ? PING : LAST);
        if (left)
            check(btl_progress(context));
    }
    if (windows > 1) /* pack_delay would otherwise hold the last packets */
        check(btl_flush(context, NULL));
    while (answers < peer_count)
        check(btl_progress(context));
    answers = 0;
}

static void serve(void)
{
    struct btl_address address;
    for (int i = 0; i < peer_count; i++) {
        check(btl_get_address(modules[i] = open_module(), &address));
        require(write(link_fd, address.bytes, address.size) > 0, "write");
    }
    while (done < peer_count)
        for (int i = 0; i < peer_count; i++)
            check(btl_progress(btl_context_current(modules[i])));
    for (int i = 0; i < peer_count; i++)
        check(btl_close(modules[i]));
}

static void drive(void)
{
    char bytes[BTL_MAX_ADDRESS_SIZE], name[32];
    btl_module *module = open_module();
    context = btl_context_current(module);
    for (int i = 0; i < peer_count; i++) {
        ssize_t size = read(link_fd, bytes, sizeof bytes);
        require(size > 0, "read");
        check(btl_add_procs(module, 1, &(struct btl_address){bytes, (size_t)size}, &peers[i], NULL));
    }
    window();
    snprintf(name, sizeof name, "rate_8B_%d_peers", peer_count);
    report(name,
           WINDOW * windows / median_step(window, (long)(0.05 / median_step(window, windows > 1 ? 1 : 10)) + 1) / 1e6,
           "M/s");
    for (int i = 0; i < peer_count; i++)
        post(i, DONE);
    check(btl_close(module));
    wait(NULL);
}

int main(int argc, char **argv)
{
    peer_count = argc >= 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    windows = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 1;
    require(peer_count > 0 && WINDOW % peer_count == 0 && windows > 0,
            "usage: fanout PEERS [WINDOWS], with a divisor of 64 peers;");
    pair_fork();
    if (rank == 0)
        drive();
    else
        serve();
    return 0;
}
