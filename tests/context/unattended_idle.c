/* An idle process is woken by the kernel and by no timer, wherever its threads are. */
#include "support/crew.h"
#include "support/notes.h"
#include "unattended.h"
#include <limits.h>
#include <poll.h>
#include <sys/resource.h>

enum {
    SETTLING_MS = 1000,
    IDLE_SECONDS = 2,
    MOST_WAKES_A_SECOND = 10,
    MORE_FOR_A_SLEEPER = 5,
    SPELLS = 2,
    CONTEXTS = 4
};

#define SEVERAL "contexts=4 receivers=4"

static void idle_in_wait(btl_context *context, int milliseconds)
{
    int status = btl_wait(context, NULL, milliseconds);
    MUST(status == -ETIME ? 0 : status);
}

static void idle_on_descriptor(btl_context *context, int milliseconds)
{
    MUST(btl_progress(context));
    if (btl_arm(context) == 0)
        poll(&(struct pollfd){MUST(btl_descriptor(context)), POLLIN, 0}, 1, milliseconds);
}

static void idle_away(btl_context *context, int milliseconds)
{
    (void)context;
    poll(NULL, 0, milliseconds);
}

struct idleness {
    void (*idle)(btl_context *context, int milliseconds);
    int other_threads;
    bool sleep_apart; /* each on a context of its own, whose peers it wakes to check */
};

static void idle_for(btl_context *context, int milliseconds)
{
    const struct idleness *how = me.plan->data;
    for (double end = now() + milliseconds * 1e-3, left; (left = end - now()) > 0;)
        how->idle(context, (int)(left * 1e3) + 1);
}

static void talk_and_idle(int index)
{
    btl_context *context = btl_context_current(me.module);
    send_notes(&(struct stream){.context = context, .endpoint = me.next, .id = index}, 1);
    idle_for(context, 2 * SETTLING_MS + SPELLS * IDLE_SECONDS * 1000);
}

static double seconds_used(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e-6;
}

/* The quietest spell counts, since on a loaded machine threads also sleep on each other's locks. A thread that polled
 * would never go to sleep, so the time used is checked too. */
static void count_wakes(void)
{
    const struct idleness *how = me.plan->data;
    struct crew crew;
    long wakes = LONG_MAX;
    double used = 0;
    if (!(link_is("local") || link_is("tcp")) || link_is_shimmed())
        SKIP("only the TCP providers and the local link promise to wake a sleeper");
    open_inbox();
    warm_up();
    start_crew(&crew, how->other_threads, talk_and_idle);
    idle_for(me.context, SETTLING_MS);
    for (int spell = 0; spell < SPELLS; spell++) {
        struct rusage before, after;
        getrusage(RUSAGE_SELF, &before);
        idle_for(me.context, IDLE_SECONDS * 1000);
        getrusage(RUSAGE_SELF, &after);
        wakes = after.ru_nvcsw - before.ru_nvcsw < wakes ? after.ru_nvcsw - before.ru_nvcsw : wakes;
        used += seconds_used(&after) - seconds_used(&before);
    }
    join_crew(&crew);
    long most = MOST_WAKES_A_SECOND + (how->sleep_apart ? how->other_threads * MORE_FOR_A_SLEEPER : 0);
    CHECK_THAT(wakes < most * IDLE_SECONDS && used < 0.05 * SPELLS * IDLE_SECONDS,
               "%ld wakes and %.3f s of a core in %d s", wakes, used, IDLE_SECONDS);
}

/* The suite is not among ThreadSanitizer's, whose own thread wakes ten times a second. */
#define IDLE_TEST(name, settings, ...)                                                                 \
    Test(slow_unattended_idle, name)                                                                   \
    {                                                                                                  \
        RUN_RANKS(count_wakes, .params = (settings), .data = &(struct idleness){.idle = __VA_ARGS__}); \
    }

IDLE_TEST(in_a_wait, NULL, idle_in_wait)
IDLE_TEST(on_the_descriptor, NULL, idle_on_descriptor)
IDLE_TEST(away, NULL, idle_away)
IDLE_TEST(in_a_wait_beside_unused_receivers, SEVERAL, idle_in_wait)
IDLE_TEST(on_the_descriptor_beside_unused_receivers, SEVERAL, idle_on_descriptor)
IDLE_TEST(in_waits_on_several_contexts, SEVERAL, idle_in_wait, .other_threads = CONTEXTS - 1, .sleep_apart = true)
IDLE_TEST(in_waits_on_one_context, "contexts=1", idle_in_wait, .other_threads = CONTEXTS - 1)
IDLE_TEST(on_several_descriptors, SEVERAL, idle_on_descriptor, .other_threads = CONTEXTS - 1, .sleep_apart = true)
IDLE_TEST(away_from_several_contexts, SEVERAL, idle_away, .other_threads = CONTEXTS - 1)
