/* Sleeping and waking. A lost wake-up shows as a missed deadline. */
#include "support/crew.h"
#include "support/harness.h"
#include "support/notes.h"
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { TAG = 1, ROUNDS = 150 };

static void sleep_in_wait(void)
{
    MUST(btl_wait(me.context, NULL, -1));
}

static void sleep_in_epoll(void)
{
    static int poller = -1;
    struct epoll_event event = {.events = EPOLLIN};
    if (poller < 0) {
        poller = epoll_create1(0);
        CHECK_EQ(epoll_ctl(poller, EPOLL_CTL_ADD, MUST(btl_descriptor(me.context)), &event), 0);
    }
    int status = btl_arm(me.context);
    CHECK(status == 0 || status == -EAGAIN);
    if (status == 0)
        CHECK(epoll_wait(poller, &event, 1, -1) == 1 || errno == EINTR);
    MUST(btl_progress(me.context));
}

struct sleeper {
    void (*sleep)(void);
};

static const struct sleeper in_wait = {sleep_in_wait}, in_epoll = {sleep_in_epoll};

static void sleep_once(void)
{
    ((const struct sleeper *)me.plan->data)->sleep();
}

/* Delays for up to a few hundred microseconds, so that wake-ups meet the sleeper at every point of falling asleep. */
static void dawdle(uint64_t *random)
{
    for (double end = now() + (double)(splitmix64(random) % 300) / 1e6; now() < end;)
        continue;
}

static void volley(void)
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .endpoint = me.next};
    uint64_t random = me.rank;
    barrier();
    /* The second note of each pair stays in an open packet, which the sender must send before it sleeps. */
    for (unsigned round = 0; round < ROUNDS; round++) {
        while (inbox->total < 2 * (round + me.rank))
            sleep_once();
        dawdle(&random);
        send_notes(&stream, 2);
    }
    while (inbox->total < 2 * ROUNDS)
        sleep_once();
}

Test(threads_sleep, no_message_is_slept_through_in_wait)
{
    RUN_RANKS(volley, .data = &in_wait, .params = "spin=0");
}

Test(threads_sleep, no_message_is_slept_through_after_a_spin)
{
    RUN_RANKS(volley, .data = &in_wait, .params = "spin=100us", .flags = BTL_OPEN_ONE_THREAD);
}

Test(threads_sleep, no_message_is_slept_through_in_epoll)
{
    RUN_RANKS(volley, .data = &in_epoll);
}

/* The target sleeps through everything but the last message, and must wake for what needs its help. */
static void serve_asleep(void)
{
    atomic_int over = 0;
    MUST(btl_set_handler(me.module, TAG, count_message, &over));
    struct exposed exposed = expose(MIB, ALL_ACCESS, HEAP_MEMORY);
    while (me.rank == 1 && !over)
        sleep_once();
    if (me.rank == 0) {
        const struct remote *remote = exposed.next;
        char *out = new_pattern(MIB, 1), *back = new_zeroed(MIB);
        for (uint64_t size = 8, one = 1, round = 0, before; size < MIB; size *= 16, round++) {
            step_for(NULL, 3);
            RETRY(btl_put(me.context, me.next, out, size, remote->address + 8, remote->key, 0, NULL));
            MUST(btl_flush(me.context, NULL));
            step_for(NULL, 3);
            RETRY(btl_get(me.context, me.next, back, size, remote->address + 8, remote->key, 0, NULL));
            MUST(btl_flush(me.context, NULL));
            step_for(NULL, 3);
            RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, &before, remote->address, remote->key, 0,
                             NULL));
            MUST(btl_flush(me.context, NULL));
            CHECK_PATTERN(back, size, 1);
            CHECK_EQ(before, round);
        }
        RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, out, MIB, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        free(out);
        free(back);
    }
    withdraw(&exposed);
}

Test(threads_sleep, a_target_in_wait_serves_rdma_and_atomics)
{
    RUN_RANKS(serve_asleep, .data = &in_wait, .params = "spin=0 atomics=native");
}

Test(threads_sleep, a_target_in_epoll_serves_rdma_and_atomics)
{
    RUN_RANKS(serve_asleep, .data = &in_epoll, .params = "spin=0");
}

static atomic_int wakes, awoken;

static void wake_repeatedly(int index)
{
    uint64_t random = index;
    for (int round = 1; round <= ROUNDS; round++) {
        dawdle(&random);
        wakes = round;
        MUST(btl_wake(me.context));
        QUIETLY_UNTIL(awoken == round);
    }
}

static void be_woken(void)
{
    struct crew crew;
    start_crew(&crew, 1, wake_repeatedly);
    for (int round = 1; round <= ROUNDS; awoken = round++)
        while (wakes < round)
            sleep_once();
    join_crew(&crew);
}

Test(threads_sleep, no_wake_is_lost_in_wait)
{
    RUN_RANKS(be_woken, .ranks = 1, .data = &in_wait, .params = "spin=50us");
}

Test(threads_sleep, no_wake_is_lost_in_epoll)
{
    RUN_RANKS(be_woken, .ranks = 1, .data = &in_epoll);
}

RANKS_TEST(threads_sleep, a_wake_ends_one_wait_and_makes_the_descriptor_readable, .ranks = 1)
{
    struct pollfd descriptor = {.fd = MUST(btl_descriptor(me.context)), .events = POLLIN};
    MUST(btl_wake(me.context));
    CHECK_EQ(poll(&descriptor, 1, 0), 1);
    MUST(btl_wait(me.context, NULL, -1));
    CHECK_EQ(btl_wait(me.context, NULL, 5), -ETIME);
}

static void ignore_signal(int number)
{
    (void)number;
}

RANKS_TEST(threads_sleep, a_timeout_is_never_early_even_under_signals, .ranks = 1)
{
    struct btl_completion held = {0};
    CHECK_EQ(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    MUST(btl_hold(me.context, &held));
    ualarm(3000, 3000);
    double start = now();
    CHECK_EQ(btl_wait(me.context, NULL, 0), -ETIME);
    REFUSED(btl_wait(me.context, NULL, 20), -ETIME, "btl_wait");
    MUST(btl_wake(me.context));
    CHECK_EQ(btl_wait(me.context, &held, 20), -ETIME);
    CHECK(now() - start >= 0.040);
    ualarm(0, 0);
    MUST(btl_release(me.context, &held));
    MUST(btl_wait(me.context, &held, -1));
}

static struct btl_completion gates[3];

static void wait_at_gate(int index)
{
    MUST(btl_wait(me.context, &gates[index], -1));
    awoken++;
}

RANKS_TEST(threads_sleep, sleepers_share_a_context_with_a_thread_that_works, .ranks = 1, .params = "spin=0")
{
    for (int round = 0; round < 20; round++) {
        struct crew crew;
        awoken = 0;
        for (int i = 0; i < 3; i++)
            MUST(btl_hold(me.context, &gates[i]));
        start_crew(&crew, 3, wait_at_gate);
        step_for(NULL, round % 3);
        for (int i = 0; i < 3; i++) {
            MUST(btl_release(me.context, &gates[(i + round) % 3]));
            if (round % 2)
                MUST(btl_progress(me.context));
            QUIETLY_UNTIL(awoken == i + 1);
        }
        join_crew(&crew);
    }
}
