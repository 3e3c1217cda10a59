/* Contexts that a program creates: which of them receive, and who serves a context that no thread attends. */
#include "support/crew.h"
#include "support/harness.h"
#include "support/notes.h"
#include <string.h>
#include <sys/resource.h>

enum { TAG = 1, BURST = 50 };

static btl_context *make_context(enum btl_context_kind kind)
{
    btl_context *context;
    MUST(btl_context_create(me.module, kind, &context));
    return context;
}

RANKS_TEST(threads_contexts, destroy_delivers_and_the_context_is_used_again, .ranks = 2)
{
    enum { ROUNDS = 20 };
    struct inbox *inbox = open_inbox();
    barrier();
    for (int round = 0; me.rank == 0 && round < ROUNDS; round++) {
        btl_context *context = make_context(round % 2 ? BTL_CONTEXT_PRIVATE : BTL_CONTEXT_SHARED);
        CHECK(context != me.context);
        send_notes(&(struct stream){.context = context, .endpoint = me.next, .id = round}, BURST);
        MUST(btl_context_destroy(context));
    }
    CHECK(attributes_of(me.module).contexts <= 3);
    UNTIL(me.rank == 0 || inbox->total == ROUNDS * BURST);
}

RANKS_TEST(slow_threads_contexts, a_module_holds_256, .ranks = 1, .params = "posted_receives=2 max_eager=256")
{
    struct rlimit files;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &files), 0);
    if ((files.rlim_cur = files.rlim_max) < 4096)
        SKIP("it needs 4096 descriptors");
    if (link_is("rxm") && me.attributes.fabric_major >= 2)
        SKIP("rxm nests epoll descriptors, which the kernel allows for only 100 contexts");
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);
    btl_context *last = NULL, *refused;
    for (int count = 1; count < 256; count++)
        last = make_context(BTL_CONTEXT_SHARED);
    REFUSED(btl_context_create(me.module, BTL_CONTEXT_SHARED, &refused), -EMFILE, "256");

    struct inbox *inbox = open_inbox();
    send_notes(&(struct stream){.context = last, .endpoint = me.next}, BURST);
    MUST(btl_context_destroy(last));
    UNTIL(inbox->total == BURST);
    make_context(BTL_CONTEXT_SHARED);
}

RANKS_TEST(threads_contexts, regular_endpoints_can_be_forced, .params = "scalable=off receivers=2")
{
    CHECK(!(me.attributes.features & BTL_SCALABLE_ENDPOINT));
    warm_up();
}

static void note_context(const struct btl_message *message, void *data)
{
    btl_context **arrivals = data;
    arrivals[*(const int *)message->data] = message->context;
}

RANKS_TEST(threads_contexts, senders_are_spread_over_the_receivers, .rank_params = {"", "receivers=2"})
{
    btl_context *arrivals[4] = {0}, *own = make_context(BTL_CONTEXT_SHARED);
    MUST(btl_set_handler(me.module, TAG, note_context, arrivals));
    barrier();
    if (me.rank == 1) {
        UNTIL(arrivals[0] && arrivals[1] && arrivals[2] && arrivals[3]);
        CHECK(arrivals[0] != arrivals[1] && arrivals[0] == arrivals[2] && arrivals[1] == arrivals[3]);
        CHECK(arrivals[0] != own && arrivals[1] != own);
        return;
    }
    btl_context *senders[] = {me.context, own, make_context(BTL_CONTEXT_SHARED), make_context(BTL_CONTEXT_SHARED)};
    for (int i = 0; i < 4; i++)
        RETRY_ON(senders[i], btl_send(senders[i], me.next, TAG, &i, sizeof i, 0));
    MUST(btl_module_flush(me.module, me.next));
}

static atomic_bool posted, released;

static void post_and_doze(int index)
{
    send_notes(&(struct stream){.context = btl_context_current(me.module), .endpoint = me.next, .id = index}, BURST);
    posted = true;
    QUIETLY_UNTIL(released);
}

/* A thread packs messages and then makes no more calls. They go to a receiving context that no thread has taken, so
 * both ends must be served by someone else. */
RANKS_TEST(threads_contexts, the_unattended_are_served_by_a_poller_and_by_a_sleeper, .params = "receivers=2")
{
    struct inbox *inbox = open_inbox();
    barrier();
    if (me.rank == 1) {
        while (inbox->total < BURST)
            MUST(btl_wait(me.context, NULL, -1));
        barrier();
        return;
    }
    struct crew crew;
    start_crew(&crew, 1, post_and_doze);
    QUIETLY_UNTIL(posted);
    barrier();
    released = true;
    join_crew(&crew);
}

RANKS_TEST(threads_contexts, module_calls_serve_all_but_the_private, .ranks = 2)
{
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    barrier();
    if (me.rank == 1) {
        UNTIL(arrived == 3);
        return;
    }
    btl_context *shared = make_context(BTL_CONTEXT_SHARED), *private = make_context(BTL_CONTEXT_PRIVATE);
    struct btl_completion by_progress = {0}, by_flush = {0}, by_nobody = {0};
    MUST(btl_sendv(private, me.next, TAG, NULL, 0, NULL, 0, 0, &by_nobody));
    MUST(btl_sendv(shared, me.next, TAG, NULL, 0, NULL, 0, 0, &by_progress));
    QUIETLY_UNTIL(MUST(btl_module_progress(me.module)) >= 0 && btl_done(&by_progress));
    MUST(btl_sendv(shared, me.next, TAG, NULL, 0, NULL, 0, 0, &by_flush));
    MUST(btl_module_flush(me.module, NULL));
    CHECK(btl_done(&by_flush));
    step_for(me.context, 20);
    CHECK(!btl_done(&by_nobody));
    MUST(btl_wait(private, &by_nobody, -1));
}

RANKS_TEST(threads_contexts, close_delivers_from_every_kind, .ranks = 2)
{
    struct inbox *inbox = open_inbox();
    barrier();
    if (me.rank == 1) {
        UNTIL(inbox->total == 2 * BURST);
        return;
    }
    for (enum btl_context_kind kind = BTL_CONTEXT_SHARED; kind <= BTL_CONTEXT_PRIVATE; kind++)
        send_notes(&(struct stream){.context = make_context(kind), .endpoint = me.next, .id = kind}, BURST);
    MUST(close_module());
}

static void fail_in_own_way(int index)
{
    static atomic_int failed;
    CHECK_EQ(index ? btl_progress(NULL) : btl_wake(NULL), -EINVAL);
    failed++;
    QUIETLY_UNTIL(failed == 2);
    CHECK(strstr(btl_last_error(), index ? "btl_progress" : "btl_wake"));
}

RANKS_TEST(unit_threads, each_has_its_own_last_error, BARE_PROCESS)
{
    run_crew(2, fail_in_own_way);
}
