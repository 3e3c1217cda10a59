/* Many threads that are blocked on one context, beside one that is active there. */
#include "support/notes.h"
#include "unattended.h"
#include <pthread.h>
#include <sys/resource.h>

enum { WAITERS = 32, ROUNDS = 500, BALL_TAG = 100, SETTLING_MS = 100 };

static struct waiter {
    pthread_t thread;
    struct btl_completion done;
    uint64_t word;
    long sleeps;
    atomic_bool has_returned;
} waiters[WAITERS];

static void *wait_for_word(void *data)
{
    struct waiter *waiter = data;
    struct rusage usage;
    MUST(btl_wait(me.context, &waiter->done, -1));
    getrusage(RUSAGE_THREAD, &usage);
    waiter->sleeps = usage.ru_nvcsw;
    waiter->has_returned = true;
    return NULL;
}

static void block_waiters(void)
{
    CHECK(btl_tag_context(me.module) == me.context);
    for (int i = 0; i < WAITERS && me.rank == 0; i++) {
        struct waiter *waiter = &waiters[i];
        MUST(btl_tag_receive(me.context, me.next, i, UINT64_MAX, &waiter->word, sizeof waiter->word, NULL, 0,
                             &waiter->done));
        CHECK_EQ(pthread_create(&waiter->thread, NULL, wait_for_word, waiter), 0);
    }
    step_for(NULL, SETTLING_MS);
    quiet_barrier();
}

static void send_word(uint64_t tag, uint64_t word)
{
    RETRY(btl_tag_send(me.context, me.next, tag, &word, sizeof word, 0, NULL));
}

static void play_ball(void)
{
    for (uint64_t round = 0, word; round < ROUNDS; round++) {
        if (me.rank == 0)
            send_word(BALL_TAG, round);
        MUST(btl_tag_receive(me.context, me.next, BALL_TAG, UINT64_MAX, &word, sizeof word, NULL, 0, NULL));
        CHECK_EQ(word, round);
        if (me.rank == 1)
            send_word(BALL_TAG, round);
    }
}

/* Rank 0's main thread makes no call meanwhile. Returns how often the waiter has slept. */
static long release_waiter(int index)
{
    struct waiter *waiter = &waiters[index];
    CHECK(!waiter->has_returned);
    quiet_barrier();
    if (me.rank == 1) {
        send_word(index, 1000 + index);
        return 0;
    }
    note_place(HERE);
    CHECK_EQ(pthread_join(waiter->thread, NULL), 0);
    CHECK_EQ(waiter->word, 1000 + index);
    return waiter->sleeps;
}

RANKS_TEST(threads_unattended_waiters, each_wakes_for_its_own_completion, .seconds = 90)
{
    long sleeps = 0;
    block_waiters();
    play_ball();
    for (int i = 0; i < WAITERS; i++)
        sleeps += release_waiter(i * 13 % WAITERS);
    CHECK_THAT(sleeps < WAITERS * ROUNDS / 4, "the waiters slept %ld times in %d rounds of others", sleeps, ROUNDS);
}

/* The first waiters are cancelled, since one of them is likely to be the one that sleeps on the links.
 * ThreadSanitizer sees no more locking by a thread that is cancelled in ppoll, so this suite is not among its own. */
RANKS_TEST(unattended_waiters, some_are_cancelled_and_the_rest_go_on, .seconds = 90)
{
    block_waiters();
    for (int i = 0; i < WAITERS / 2 && me.rank == 0; i++) {
        void *result;
        CHECK_EQ(pthread_cancel(waiters[i].thread), 0);
        note_place(HERE);
        CHECK_EQ(pthread_join(waiters[i].thread, &result), 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    for (int i = WAITERS / 2; i < WAITERS; i++)
        release_waiter(i);
    play_ball();
    for (int i = 0; i < WAITERS / 2; i++) {
        if (me.rank == 1)
            send_word(i, i + 1);
        MUST(btl_wait(me.context, &waiters[i].done, -1));
        CHECK(me.rank == 1 || waiters[i].word == (uint64_t)i + 1);
    }
}
