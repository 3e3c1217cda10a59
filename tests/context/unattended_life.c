/* When the background thread starts, and how it lives with fork and exit. */
#include "support/notes.h"
#include "support/shell.h"
#include "unattended.h"
#include <glob.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int background_threads(void)
{
    int count = 0;
    glob_t found;
    CHECK_EQ(glob("/proc/self/task/*/comm", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (!file)
            continue;
        count += fgets(name, sizeof name, file) && strcmp(name, "btl-progress\n") == 0;
        fclose(file);
    }
    globfree(&found);
    return count;
}

static void give_address(btl_module *module)
{
    MUST(btl_get_address(module, &(struct btl_address){0}));
}

static void add_peer(btl_module *module)
{
    struct btl_address address = address_of(0);
    MUST(btl_add_procs(module, 1, &address, &(btl_endpoint *){0}, NULL));
}

static void listen_for_peers(btl_module *module)
{
    MUST(btl_listen(btl_context_current(module), "127.0.0.1:0", NULL, &(btl_listener *){0}));
}

static void count_threads_after_each_way(const char *params, int expected)
{
    void (*const ways[])(btl_module *) = {give_address, add_peer, listen_for_peers};
    open_module("progress_thread=off");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        btl_module *module;
        MUST(open_with(params, 0, 0, &module));
        step_for(btl_context_current(module), 20);
        CHECK_EQ(background_threads(), 0);
        ways[i](module);
        step_for(NULL, 20);
        QUIETLY_UNTIL(background_threads() == expected);
        MUST(btl_close(module));
        QUIETLY_UNTIL(background_threads() == 0);
    }
}

RANKS_TEST(threads_unattended_life, the_thread_starts_when_a_peer_is_possible, BARE_PROCESS)
{
    count_threads_after_each_way(NULL, 1);
}

RANKS_TEST(threads_unattended_life, the_thread_can_be_turned_off, BARE_PROCESS)
{
    count_threads_after_each_way("progress_thread=off", 0);
}

/* The child's own thread must deliver what the child sends to itself. */
static _Noreturn void be_child(void)
{
    static atomic_int count;
    btl_module *module;
    MUST(open_with("progress_handlers=on", 0, 0, &module));
    MUST(btl_set_handler(module, 1, count_message, &count));
    give_address(module);
    MUST(btl_send(btl_context_current(module), btl_self(module), 1, "", 0, 0));
    QUIETLY_UNTIL(count == 1);
    MUST(btl_close(module));
    _exit(0);
}

/* ThreadSanitizer lets no child of several threads start one, so this suite is not among its own. */
RANKS_TEST(unattended_life, a_child_forked_beside_the_busy_thread_opens_a_module, .ranks = 2)
{
    enum { CHILDREN = 5 };
    if (link_is("verbs") || shim_is("connected") || shim_is("verbs"))
        SKIP("a child cannot use its parent's RDMA devices, as the suite named verbs shows");
    atomic_bool *is_over = me.scratch;
    struct exposed exposed = expose(sizeof(uint64_t), ALL_ACCESS, HEAP_MEMORY);
    for (uint64_t round = 0, one = 1, before; me.rank == 1 && !*is_over; round++) {
        RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, &before, exposed.next->address,
                         exposed.next->key, 0, NULL));
        MUST(btl_flush(me.context, me.next));
        CHECK_EQ(before, round);
    }
    for (int i = 0, status; me.rank == 0 && i < CHILDREN; i++) {
        uint64_t served = *(_Atomic uint64_t *)(void *)exposed.memory;
        QUIETLY_UNTIL(!has_become(exposed.memory, &served, sizeof served));
        pid_t child = fork();
        if (child == 0)
            be_child();
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
    }
    *is_over = true;
    withdraw(&exposed);
}

/* The program leaves its memory and its threads behind on purpose. */
#define MAY_LEAK "ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=report_thread_leaks=0 "

RANKS_TEST(threads_unattended_life, a_process_exits_under_traffic_with_no_close, BARE_PROCESS, .seconds = 90)
{
    for (int run = 0; run < 5; run++)
        CHECK(strcmp(SHELL(3, MAY_LEAK "\"$BUILD/tests/quitter\""), "served\n") == 0);
}
