/* btl_cancel, btl_endpoint_abort and peer_timeout against a frozen client: the server has its buffers back. */
#include "support/inside.h"
#include "support/seeds.h"
#include "support/service.h"
#include "support/victim.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SERVER, FROZEN, BYSTANDER };
enum { PING, PAYLOAD, ANNOUNCEMENT };
enum { OURS = 0x11, THEIRS = 0x22, REUSED = 0x33 };
/* LARGE is more than a socket's buffers take, so that the provider is left with a part. */
enum { SMALL = 200, LARGE = 12 << 20, LIST = 1000, BLOCK = 64 };

enum way { BY_CANCEL, BY_ABORT, BY_TIMEOUT };
enum kind { SMALL_PUT, SMALL_GET, ATOMIC, SMALL_SEND, LIST_GET, LARGE_SEND, FETCH, LARGE_PUT, LARGE_GET, KINDS };
enum { ALL_KINDS = (1 << KINDS) - 1 };

struct trial {
    enum way way;
    unsigned kinds;
    bool unmaps;      /* the buffers vanish afterwards, and are not just overwritten */
    bool revocable;   /* so that every access needs the client, on every link */
    bool abortable;   /* the parameter */
    unsigned head_us; /* how long the client goes on serving after the operations have begun */
};

struct board {
    atomic_bool is_resumed, is_over;
    atomic_int rounds; /* that the bystander has made */
};

static const struct trial *trial;
static struct board *board;
static btl_payload *payload;
static atomic_int pings;

static struct work {
    struct btl_completion done;
    unsigned char *buffer;
    size_t size;
    int ends;
} works[KINDS];

/* Goes through the trial's kinds, as `kind`. */
#define KINDS_FOREACH()                            \
    for (enum kind kind = 0; kind < KINDS; kind++) \
        if (trial->kinds & 1U << kind)

static bool is_filled(const unsigned char *bytes, size_t size, int value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static unsigned char *map_filled(size_t size, int value)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memset(memory, value, size);
}

/* The buffer is reused in the callback, which is the earliest that a program may do so. */
static void take_buffer_back(struct btl_completion *done)
{
    struct work *work = done->data;
    work->ends++;
    if (trial->unmaps)
        CHECK(mmap(work->buffer, work->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    else
        memset(work->buffer, REUSED, work->size);
}

static int start(enum kind kind, const struct remote *far)
{
    static struct btl_piece pieces[LIST];
    struct work *work = &works[kind];
    btl_endpoint *client = me.peers[FROZEN];
    switch (kind) {
    case SMALL_PUT:
    case LARGE_PUT:
        return btl_put(me.context, client, work->buffer, work->size, far->address, far->key, BTL_QUEUE, &work->done);
    case SMALL_GET:
    case LARGE_GET:
        return btl_get(me.context, client, work->buffer, work->size, far->address, far->key, BTL_QUEUE, &work->done);
    case LIST_GET:
        for (size_t i = 0; i < LIST; i++)
            pieces[i] = (struct btl_piece){work->buffer + i * BLOCK, far->address + 2 * i * BLOCK, BLOCK};
        return btl_getv(me.context, client, pieces, LIST, far->key, BTL_QUEUE, &work->done);
    case ATOMIC:
        return btl_atomic(me.context, client, BTL_OR, BTL_UINT64, &(uint64_t){0}, work->buffer, far->address, far->key,
                          BTL_QUEUE, &work->done);
    case FETCH:
        return btl_fetch(payload, work->buffer, work->size, &work->done);
    default:
        return btl_send_any(me.context, client, PAYLOAD, NULL, 0, work->buffer, work->size, BTL_QUEUE, &work->done);
    }
}

static bool may_succeed(enum kind kind)
{
    if (trial->head_us)
        return true;
    if (kind == SMALL_SEND || kind == LARGE_SEND || (trial->revocable && kind != FETCH))
        return false;
    return link_is("local") || link_is("shm") || link_is("verbs") || link_is_shimmed();
}

static void ping(int rank)
{
    RETRY(btl_send(me.context, me.peers[rank], PING, "", 0, 0));
    MUST(btl_flush(me.context, me.peers[rank]));
}

static void await_bystander(void)
{
    int rounds = board->rounds;
    UNTIL(board->rounds >= rounds + 2);
}

static void give_up(void)
{
    if (trial->way == BY_ABORT)
        MUST(btl_endpoint_abort(me.peers[FROZEN]));
    if (trial->way == BY_TIMEOUT) {
        MUST(btl_expect(me.context, me.peers[FROZEN], 1));
        set_peer_timeout(100);
        UNTIL(btl_endpoint_status(me.peers[FROZEN]));
        set_peer_timeout(0);
    }
    KINDS_FOREACH() {
        int ends = works[kind].ends;
        if (trial->way == BY_CANCEL)
            MUST(btl_cancel(me.context, &works[kind].done));
        CHECK_EQ(works[kind].ends, ends);
    }
}

static void be_server(const struct remote *far, const struct errors *errors)
{
    const int expected = (const int[]){-ECANCELED, -ECONNABORTED, -ETIMEDOUT}[trial->way];
    KINDS_FOREACH() {
        size_t size = kind >= LARGE_SEND ? LARGE : kind == LIST_GET ? LIST * BLOCK : SMALL;
        works[kind] =
            (struct work){{.callback = take_buffer_back, .data = &works[kind]}, map_filled(size, OURS), size, 0};
    }
    if (!trial->head_us)
        stop_rank(FROZEN);
    KINDS_FOREACH()
        MUST(start(kind, far));
    for (double end = now() + trial->head_us * 1e-6; now() < end;)
        step(me.context);
    if (trial->head_us)
        stop_rank(FROZEN);
    await_bystander();
    give_up();
    KINDS_FOREACH() {
        int status = btl_wait(me.context, &works[kind].done, -1);
        CHECK_THAT(works[kind].ends == 1 && (status == expected || (status == 0 && may_succeed(kind))),
                   "kind %d has ended %d times, with %d", kind, works[kind].ends, status);
    }
    await_bystander();

    resume_rank(FROZEN);
    board->is_resumed = true;
    if (trial->way == BY_CANCEL)
        ping(FROZEN);
    UNTIL(board->is_over);
    KINDS_FOREACH()
        CHECK_THAT(works[kind].ends == 1 && (trial->unmaps || is_filled(works[kind].buffer, works[kind].size, REUSED)),
                   "the buffer of kind %d was written after its end", kind);
    CHECK_EQ(btl_endpoint_status(me.peers[FROZEN]), trial->way == BY_CANCEL ? 0 : expected);
    CHECK_EQ(errors->count, trial->way != BY_CANCEL);
    UNTIL(holdings().operations == 0);
    struct btl_endpoint_counters other = {.size = sizeof other};
    MUST(btl_get_endpoint_counters(me.peers[BYSTANDER], &other));
    CHECK_EQ(other.reconnections, 0);
}

static void be_frozen(const unsigned char *memory)
{
    if (trial->head_us)
        UNTIL(board->is_resumed);
    QUIETLY_UNTIL(board->is_resumed);
    if (trial->way == BY_CANCEL) {
        UNTIL(pings == 2);
    } else {
        btl_send(me.context, me.peers[SERVER], PING, "", 0, BTL_QUEUE);
        UNTIL(btl_endpoint_status(me.peers[SERVER]));
        CHECK_EQ(btl_endpoint_status(me.peers[SERVER]), -ECONNRESET);
    }
    /* The outcome is that of the send which the server was to fetch. */
    btl_flush(me.context, NULL);
    CHECK(!memchr(memory, REUSED, LARGE));
    board->is_over = true;
}

static void be_bystander(void)
{
    for (; !board->is_over; board->rounds++) {
        ping(SERVER);
        usleep(1000);
    }
    CHECK_EQ(counters_of(me.module).reconnections, 0);
}

static void check_whole(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK((message->size == SMALL || message->size == LARGE) && is_filled(message->data, message->size, OURS));
}

static void keep_payload(const struct btl_message *message, void *data)
{
    (void)data;
    payload = message->payload;
}

static void freeze_and_give_up(void)
{
    struct remote far = {0};
    unsigned char *memory = NULL;
    trial = me.plan->data;
    board = me.scratch;
    if (!trial->abortable && !link_is("local") && !link_connects() && !link_is("verbs") && !shim_is("connected"))
        SKIP("this provider lets go of a buffer only with abortable=on");
    if (trial->head_us)
        skip_if_halting_hangs_provider();
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, PING, count_message, &pings));
    MUST(btl_set_handler(me.module, PAYLOAD, check_whole, NULL));
    MUST(btl_set_announce_handler(me.module, ANNOUNCEMENT, keep_payload, NULL));
    connect_to_rank_0();
    for (int rank = 0; rank < me.ranks; rank++)
        if (me.peers[rank] && rank != me.rank)
            ping(rank);
    if (me.rank == FROZEN) {
        btl_region *region;
        memory = map_filled(LARGE, THEIRS);
        MUST(btl_register(me.module, memory, LARGE, ALL_ACCESS | (trial->revocable ? BTL_REVOCABLE : 0), &region));
        far = remote_of(region, memory);
        if (trial->kinds & 1U << FETCH)
            RETRY(btl_send_any(me.context, me.peers[SERVER], ANNOUNCEMENT, NULL, 0, memory, LARGE, 0, NULL));
    }
    UNTIL(me.rank != SERVER || payload || !(trial->kinds & 1U << FETCH));
    broadcast(FROZEN, &far, sizeof far);
    quiet_barrier();
    if (me.rank == SERVER)
        be_server(&far, errors);
    else if (me.rank == FROZEN)
        be_frozen(memory);
    else
        be_bystander();
    barrier();
    /* Whether a loss is left for close to report depends on how far the operations had come. */
    int status = close_module();
    CHECK(status == 0 || (trial->way != BY_CANCEL && me.rank != BYSTANDER));
}

static void run_trial(struct trial planned)
{
    RUN_RANKS(freeze_and_give_up, .ranks = 3, .start = START_OPEN, .data = &planned,
              .rank_params = {planned.abortable ? "abortable=on" : NULL});
}

#define TRIAL(name, ...)                                            \
    Test(cancel, name)                                              \
    {                                                               \
        run_trial((struct trial){.kinds = ALL_KINDS, __VA_ARGS__}); \
    }

TRIAL(gives_buffers_back, .way = BY_CANCEL)
TRIAL(gives_buffers_back_to_be_unmapped, .way = BY_CANCEL, .unmaps = true, .revocable = true)
TRIAL(gives_buffers_back_with_abortable, .way = BY_CANCEL, .abortable = true)
TRIAL(abort_gives_buffers_back, .way = BY_ABORT)
TRIAL(abort_gives_buffers_back_with_abortable, .way = BY_ABORT, .abortable = true, .unmaps = true)
TRIAL(peer_timeout_gives_buffers_back, .way = BY_TIMEOUT, .unmaps = true)
TRIAL(peer_timeout_gives_buffers_back_with_abortable, .way = BY_TIMEOUT, .abortable = true)

/* Cutting the connection for one kind would hide that another fails to. */
Test(slow_cancel, each_kind_alone)
{
    for (enum kind kind = 0; kind < KINDS; kind++)
        for (enum way way = BY_CANCEL; way <= BY_ABORT; way++)
            run_trial((struct trial){.way = way, .kinds = 1U << kind});
}

/* On the local link a client that is stopped in mid-call needs abortable. */
static void freeze_in_mid_transfer(uint64_t seed)
{
    run_trial((struct trial){.way = (enum way)(splitmix64(&seed) % 2),
                             .kinds = 1 + (unsigned)(splitmix64(&seed) % ALL_KINDS),
                             .unmaps = splitmix64(&seed) % 2,
                             .abortable = !link_is("tcp") || link_is_shimmed() || splitmix64(&seed) % 4 == 0,
                             .head_us = 1 + (unsigned)(splitmix64(&seed) % 10000)});
}

SEEDS_TEST(slow_cancel, at_seeded_moments, freeze_in_mid_transfer, 8)

/* Returns in both ranks once the client is outside the library, where it stays until the next barrier. */
static void meet_idle_client(void)
{
    MUST(btl_set_handler(me.module, PING, count_message, &pings));
    connect_to_rank_0();
    ping(!me.rank);
    barrier();
    quiet_barrier();
}

RANKS_TEST(cancel, leaves_other_completions_and_the_peer, .start = START_OPEN, .params = "abortable=on",
           .silent = RANK_BIT(1))
{
    struct btl_completion cancelled = {0}, spared = {0}, idle = {0};
    struct remote far = {0};
    unsigned char *memory = new_pattern(MIB, 1), *lost = new_zeroed(MIB), *kept = new_zeroed(MIB);
    btl_region *region;
    MUST(btl_register(me.module, memory, MIB, BTL_READ | BTL_REVOCABLE, &region));
    far = remote_of(region, memory);
    broadcast(FROZEN, &far, sizeof far);
    meet_idle_client();
    if (me.rank == SERVER) {
        for (size_t at = 0; at < MIB; at += MIB / 4) {
            RETRY(
                btl_get(me.context, me.peers[1], lost + at, MIB / 4, far.address + at, far.key, BTL_QUEUE, &cancelled));
            RETRY(btl_get(me.context, me.peers[1], kept + at, MIB / 4, far.address + at, far.key, BTL_QUEUE, &spared));
        }
        MUST(btl_cancel(me.context, &idle));
        MUST(btl_cancel(me.context, &cancelled));
        MUST(btl_cancel(me.context, &cancelled));
        REFUSED(btl_wait(me.context, &cancelled, -1), -ECANCELED, "cancelled");
        CHECK(btl_done(&cancelled) && !btl_done(&spared) && idle.status == 0);
        REFUSED(btl_flush_timed(me.context, NULL, 0), -ETIME, "time");
        REFUSED(btl_cancel(me.context, NULL), -EINVAL, "completion");
        REFUSED(btl_cancel(NULL, &idle), -EINVAL, "context");
    }
    quiet_barrier();
    if (me.rank == SERVER) {
        MUST(btl_wait(me.context, &spared, -1));
        MUST(btl_flush(me.context, NULL));
        CHECK_PATTERN(kept, MIB, 1);
        CHECK(all_zero(lost, MIB));
        cancelled.status = 0;
        RETRY(btl_get(me.context, me.peers[1], lost, MIB, far.address, far.key, 0, &cancelled));
        MUST(btl_wait(me.context, &cancelled, -1));
        CHECK_PATTERN(lost, MIB, 1);
    }
    barrier();
    MUST(btl_deregister(region));
    free(memory);
    free(lost);
    free(kept);
}

static void check_fragment(const struct btl_message *message, void *count)
{
    CHECK_PATTERN(message->data, message->size, 7);
    count_message(message, count);
}

RANKS_TEST(cancel, a_fragment_may_be_freed, .start = START_OPEN, .params = "credits=1", .silent = RANK_BIT(1))
{
    enum { SENDS = 4 };
    static atomic_int arrived;
    struct btl_completion done = {0};
    MUST(btl_set_handler(me.module, PAYLOAD, check_fragment, &arrived));
    meet_idle_client();
    for (int i = 0; i < 2 * SENDS && me.rank == SERVER; i++) {
        struct btl_fragment *fragment;
        MUST(btl_fragment_alloc(me.context, &fragment));
        fill_pattern(fragment->data, me.attributes.max_eager, i < SENDS ? 7 : 8);
        if (i < SENDS) {
            MUST(btl_fragment_send(me.context, me.peers[1], PAYLOAD, fragment, me.attributes.max_eager, 0, &done));
            MUST(btl_cancel(me.context, &done));
            CHECK_EQ(btl_wait(me.context, &done, -1), -ECANCELED);
        }
        MUST(btl_fragment_free(fragment));
    }
    quiet_barrier();
    ping(!me.rank);
    UNTIL(pings == 2);
    CHECK_EQ(arrived, me.rank == SERVER ? 0 : SENDS);
}

static void *wait_for_the_client(void *posted)
{
    btl_context *context = btl_context_current(me.module);
    struct btl_completion done = {0};
    RETRY_ON(context, btl_sendv(context, me.peers[1], PING, NULL, 0, NULL, 0, 0, &done));
    atomic_fetch_add((atomic_int *)posted, 1);
    CHECK_EQ(btl_wait(context, &done, -1), -ECONNABORTED);
    return NULL;
}

RANKS_TEST(cancel, abort_ends_the_waits_of_every_context, .start = START_OPEN, .victims = RANK_BIT(1),
           .silent = RANK_BIT(1))
{
    const struct errors *errors = record_errors();
    meet_idle_client();
    if (me.rank == 1)
        sleep_for_ever();
    pthread_t threads[3];
    atomic_int posted = 0;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, wait_for_the_client, &posted), 0);
    QUIETLY_UNTIL(posted == COUNT_OF(threads));
    MUST(btl_endpoint_abort(me.peers[1]));
    MUST(btl_endpoint_abort(me.peers[1]));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    UNTIL(errors->count);
    CHECK(errors->count == 1 && errors->status == -ECONNABORTED && errors->peer_lost && errors->proc == 1);
    REFUSED(btl_send(me.context, me.peers[1], PING, "", 0, 0), -ECONNABORTED, "btl_endpoint_abort");
    REFUSED(btl_endpoint_abort(btl_self(me.module)), -EINVAL, "itself");
    REFUSED(btl_endpoint_abort(NULL), -EINVAL, "endpoint");
}

static void abort_sender(const struct btl_message *message, void *data)
{
    (void)data;
    MUST(btl_endpoint_abort(message->source));
}

RANKS_TEST(cancel, a_handler_aborts_a_stranger, .start = START_OPEN)
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, PING, abort_sender, NULL));
    barrier();
    if (me.rank == 1) {
        RETRY(btl_send(me.context, add_rank(0), PING, "", 0, 0));
        MUST(btl_expect(me.context, me.peers[0], 1));
    }
    UNTIL(errors->count);
    CHECK_EQ(errors->status, me.rank == 0 ? -ECONNABORTED : -ECONNRESET);
    barrier();
    UNTIL(me.rank == 1 || holdings().endpoints == 1);
    btl_flush(me.context, NULL); /* it takes the report of what was not confirmed */
}
