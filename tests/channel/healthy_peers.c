/* A peer that is slow, behind a slow link, or without its main thread is not lost. */
#include "support/clock.h"
#include "support/hosts.h"
#include "support/inside.h"
#include "support/local_link.h"
#include "support/notes.h"
#include "support/victim.h"
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ORIGIN, TARGET, TAG = 1, SEED = 7 };
enum way { SENDS, PUTS, GETS };

struct load {
    enum way way;
    size_t count, size;
    int pause_ms;   /* between the target's calls */
    int megabits;   /* of the link, or 0 for no limit */
    int timeout_ms; /* peer_timeout, which the load must outlast */
};

static void check_message(const struct btl_message *message, void *count)
{
    CHECK_PATTERN(message->data, message->size, SEED + *(size_t *)count);
    ++*(size_t *)count;
}

static int post(const struct load *load, const struct exposed *exposed, size_t index)
{
    unsigned char *local = exposed->memory + index * load->size;
    uint64_t address = exposed->next->address + index * load->size;
    if (load->way == SENDS)
        return btl_send_any(me.context, me.next, TAG, NULL, 0, local, load->size, 0, NULL);
    if (load->way == PUTS)
        return btl_put(me.context, me.next, local, load->size, address, exposed->next->key, 0, NULL);
    return btl_get(me.context, me.next, local, load->size, address, exposed->next->key, 0, NULL);
}

static void carry_load(void)
{
    const struct load *load = me.plan->data;
    atomic_bool *flushed = me.scratch;
    size_t messages = 0;
    bool gives = me.rank == (load->way == GETS ? TARGET : ORIGIN);
    struct exposed exposed = expose(load->count * load->size, BTL_READ | BTL_WRITE, HEAP_MEMORY);
    for (size_t i = 0; gives && i < load->count; i++)
        fill_pattern(exposed.memory + i * load->size, load->size, SEED + i);
    MUST(btl_set_handler(me.module, TAG, check_message, &messages));
    if (load->megabits)
        shape_link(me.rank, "eth0", load->megabits);
    warm_up();

    /* Each rank waits for the other, so that the one which only sends judges its peer too. */
    set_peer_timeout(load->timeout_ms);
    MUST(btl_expect(me.context, me.next, 1));
    quiet_barrier(); /* a transfer that began before peer_timeout was set would have no window */
    double start = now();
    if (me.rank == ORIGIN) {
        for (size_t i = 0; i < load->count; i++)
            RETRY(post(load, &exposed, i));
        MUST(btl_flush(me.context, NULL));
        CHECK(now() - start > load->timeout_ms / 1e3);
        *flushed = true;
    }
    for (; !*flushed; usleep(load->pause_ms * 1000))
        step(me.context);
    MUST(btl_expect(me.context, me.next, 0));
    set_peer_timeout(0);

    barrier();
    UNTIL(gives || load->way != SENDS || messages == load->count);
    for (size_t i = 0; !gives && load->way != SENDS && i < load->count; i++)
        CHECK_PATTERN(exposed.memory + i * load->size, load->size, SEED + i);
    CHECK_EQ(counters_of(me.module).peers_failed, 0);
    CHECK_EQ(counters_of(me.module).reconnections, 0);
    withdraw(&exposed);
}

#define LOAD(suite, name, network, ...)                                                        \
    Test(suite, name)                                                                          \
    {                                                                                          \
        RUN_ON_HOSTS(network, carry_load, .seconds = 60, .data = &(struct load){__VA_ARGS__}); \
    }

#define LOADS(suite, network, ...)                  \
    LOAD(suite, sends, network, SENDS, __VA_ARGS__) \
    LOAD(suite, puts, network, PUTS, __VA_ARGS__)   \
    LOAD(suite, gets, network, GETS, __VA_ARGS__)

/* Over tcp such a target takes in only a packet or two with each call, so fewer sends and puts last as long. */
LOAD(slow_target, sends, THIS_HOST, SENDS, 200, 32 * KIB, .pause_ms = 50)
LOAD(slow_target, puts, THIS_HOST, PUTS, 200, 32 * KIB, .pause_ms = 50)
LOAD(slow_target, gets, THIS_HOST, GETS, 1000, 32 * KIB, .pause_ms = 50)
LOADS(slow_link, TWO_HOSTS, 1000, 32 * KIB, .megabits = 50)
LOADS(longer_than_peer_timeout, TWO_HOSTS, 1, 4 * MIB, .megabits = 20, .timeout_ms = 1200)
LOADS(slow_stream_longer_than_peer_timeout, TWO_HOSTS, 128, 16 * KIB, .megabits = 5, .timeout_ms = 1500)

struct exit {
    bool after_contact, without_pidfd;
};

static pthread_t main_thread;

static void *carry_on(void *unused)
{
    (void)unused;
    CHECK_EQ(pthread_join(main_thread, NULL), 0);
    me.context = btl_context_current(me.module);
    /* The join returns a moment before the kernel shows the thread as a zombie. */
    step_for(NULL, 50);
    quiet_barrier();
    exchange_everything();
    serve_for_ever();
}

static void outlive_main_thread(void)
{
    static struct plan plan; /* the original is on the main thread's stack */
    const struct exit *exit = me.plan->data;
    if (link_is("shm"))
        SKIP("this provider reads memory through the process id, which needs the main thread");
    if (exit->without_pidfd)
        filter_calls((int[]){SYS_pidfd_open}, 1, SECCOMP_RET_ERRNO | ENOSYS);
    if (exit->after_contact)
        warm_up();
    if (me.rank == TARGET) {
        plan = *me.plan;
        me.plan = &plan;
        main_thread = pthread_self();
        CHECK_EQ(pthread_create(&(pthread_t){0}, NULL, carry_on, NULL), 0);
        pthread_exit(NULL);
    }
    quiet_barrier();
    exchange_everything();
    /* The exit of a process on this host is noticed within a second. */
    MUST(btl_expect(me.context, me.next, 1));
    let_time_pass(VERDICT_TIME);
    MUST(btl_endpoint_status(me.next));
}

#define EXIT(name, ...)                                                                                   \
    Test(main_thread_exits, name)                                                                         \
    {                                                                                                     \
        RUN_RANKS(outlive_main_thread, .victims = RANK_BIT(TARGET), .data = &(struct exit){__VA_ARGS__}); \
    }

EXIT(before_contact, .after_contact = false)
EXIT(after_contact, .after_contact = true)
EXIT(without_pidfd_open, .after_contact = true, .without_pidfd = true)
