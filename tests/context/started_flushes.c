/* btl_flush_start, and the text of a completion's error. The regions are revocable, so that every access needs its
 * target. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { ORIGIN, FIRST, SECOND };
enum { SIZE = 256 << 10, BRIEF_MS = 20 };

enum { TARGETS = RANK_BIT(FIRST) | RANK_BIT(SECOND) };

static struct exposed exposed;
static unsigned char pattern[SIZE];

/* The origin raises a rank's flag to end its silence. */
static struct board {
    atomic_bool may_serve[3], is_flushed, has_closed;
} * board;

/* Leaves all channels from the origin open and confirmed. */
static void set_scene(void)
{
    board = me.scratch;
    record_errors();
    fill_pattern(pattern, SIZE, 1);
    exposed = expose(SIZE, BTL_READ | BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    for (int rank = FIRST; me.rank == ORIGIN && rank < me.ranks; rank++)
        RETRY(btl_put(me.context, me.peers[rank], pattern, 1, exposed.remotes[rank].address, exposed.remotes[rank].key,
                      0, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    quiet_barrier();
}

static void keep_silence(void)
{
    QUIETLY_UNTIL(board->may_serve[me.rank]);
}

static void put(int rank, size_t size, unsigned flags, struct btl_completion *completion)
{
    const struct remote *remote = &exposed.remotes[rank];
    MUST(btl_put(me.context, me.peers[rank], pattern, size, remote->address, remote->key, flags | BTL_QUEUE,
                 completion));
}

static void check_pending(struct btl_completion *completion)
{
    step_for(me.context, BRIEF_MS);
    CHECK(!btl_done(completion));
}

static void count_end(struct btl_completion *completion)
{
    ++*(int *)completion->data;
}

RANKS_TEST(started_flushes, with_nothing_to_wait_for_finish_in_the_next_progress, .ranks = 2)
{
    int ends = 0;
    struct btl_completion done = {.callback = count_end, .data = &ends};
    for (int i = 0; i < 2; i++) {
        MUST(btl_flush_start(me.context, i ? me.next : NULL, &done));
        CHECK(ends == i && !btl_done(&done));
        MUST(btl_progress(me.context));
        CHECK(ends == i + 1 && btl_done(&done) && done.status == 0);
    }
    REFUSED(btl_flush_start(NULL, me.next, &done), -EINVAL, "context");
    REFUSED(btl_flush_start(me.context, me.next, NULL), -EINVAL, "completion");
    CHECK(btl_done(&done));
}

RANKS_TEST(started_flushes, wait_for_one_peer_or_for_all, .ranks = 3, .silent = TARGETS)
{
    struct btl_completion first = {0}, all = {0};
    set_scene();
    if (me.rank == ORIGIN) {
        put(FIRST, SIZE, 0, NULL);
        put(SECOND, 8, 0, NULL);
        MUST(btl_flush_start(me.context, NULL, &all));
        MUST(btl_flush_start(me.context, me.peers[FIRST], &first));
        check_pending(&first);
        board->may_serve[FIRST] = true;
        MUST(btl_wait(me.context, &first, -1));
        check_pending(&all);
        board->may_serve[SECOND] = true;
        MUST(btl_wait(me.context, &all, -1));
    } else {
        keep_silence();
    }
    barrier();
    CHECK_PATTERN(exposed.memory, me.rank == FIRST ? SIZE : me.rank == SECOND ? 8 : 0, 1);
    withdraw(&exposed);
}

/* With BTL_LOCAL the put's parts end as they leave, and most are made after the flush has begun. The target looks at
 * its memory before it makes any more progress. */
RANKS_TEST(started_flushes, wait_for_what_was_still_queued, .silent = TARGETS, .params = NO_LEASES " max_eager=1k")
{
    struct btl_completion done = {0};
    set_scene();
    if (me.rank == ORIGIN) {
        put(FIRST, SIZE, BTL_LOCAL, NULL);
        MUST(btl_flush_start(me.context, me.next, &done));
        board->may_serve[FIRST] = true;
        MUST(btl_wait(me.context, &done, -1));
        board->is_flushed = true;
    } else {
        keep_silence();
        UNTIL(board->is_flushed);
        CHECK_PATTERN(exposed.memory, SIZE, 1);
    }
    withdraw(&exposed);
}

/* The later put needs a round trip for each of its many packets, and neither rank works between its calls. */
RANKS_TEST(started_flushes, are_not_held_up_by_later_traffic, .params = SILENT " credits=1 credit_pool=0 max_eager=256")
{
    struct btl_completion first = {0}, second = {0}, later = {0};
    set_scene();
    if (me.rank == ORIGIN) {
        put(FIRST, 8, 0, NULL);
        MUST(btl_flush_start(me.context, me.next, &first));
        put(FIRST, 64 * KIB, 0, &later);
        MUST(btl_flush_start(me.context, me.next, &second));
        UNTIL(btl_done(&first));
        CHECK(first.status == 0 && !btl_done(&later) && !btl_done(&second));
        MUST(btl_wait(me.context, &second, -1));
        CHECK(btl_done(&later));
    }
    withdraw(&exposed);
}

struct explained {
    struct btl_completion completion;
    char text[256];
};

static void explain(struct btl_completion *completion)
{
    struct explained *explained = completion->data;
    snprintf(explained->text, sizeof explained->text, "%s", completion->status ? btl_last_error() : "");
}

/* All ranks call it. The puts to this key fail at their target. */
static struct remote released_remote(void)
{
    struct exposed released = expose(8, BTL_WRITE | BTL_REVOCABLE, ALLOCATED_MEMORY);
    struct remote remote = *released.next;
    withdraw(&released);
    return remote;
}

static void put_in_vain(const struct remote *remote, struct btl_completion *completion)
{
    RETRY(btl_put(me.context, me.next, pattern, 8, remote->address, remote->key, 0, completion));
}

RANKS_TEST(started_flushes, report_an_error_once, .ranks = 2)
{
    struct remote remote = released_remote();
    barrier();
    for (int way = 0; way < 4; way++) {
        struct explained flush = {.completion = {explain, .data = &flush}};
        struct btl_completion own = {0};
        put_in_vain(&remote, NULL);
        if (way & 1) { /* The error is there before the flush begins. */
            put_in_vain(&remote, &own);
            CHECK_EQ(btl_wait(me.context, &own, -1), -EACCES);
        }
        MUST(btl_flush_start(me.context, way & 2 ? me.next : NULL, &flush.completion));
        REFUSED(btl_wait(me.context, &flush.completion, -1), -EACCES, "released");
        CHECK(strstr(flush.text, "released"));
        MUST(btl_flush(me.context, NULL));
    }
}

RANKS_TEST(started_flushes, leave_an_error_to_its_own_completion_which_explains_it, .ranks = 2)
{
    struct remote remote = released_remote();
    struct explained own = {.completion = {explain, .data = &own}}, flush = {{explain, .data = &flush}, "unset"};
    barrier();
    put_in_vain(&remote, &own.completion);
    MUST(btl_flush_start(me.context, me.next, &flush.completion));
    MUST(btl_wait(me.context, &flush.completion, -1));
    CHECK(btl_done(&own.completion) && own.completion.status == -EACCES);
    CHECK(strstr(own.text, "released") && !flush.text[0]);

    REFUSED(btl_wait(me.context, &own.completion, 0), -EACCES, "released");
    forget_causes();
    REFUSED(btl_wait(me.context, &own.completion, 0), -EACCES, strerror(EACCES));
}

RANKS_TEST(started_flushes, can_be_cancelled_alone, .silent = TARGETS)
{
    struct btl_completion cancelled = {0}, kept = {0};
    set_scene();
    if (me.rank == ORIGIN) {
        put(FIRST, SIZE, 0, NULL);
        MUST(btl_flush_start(me.context, me.next, &cancelled));
        MUST(btl_flush_start(me.context, me.next, &kept));
        MUST(btl_cancel(me.context, &cancelled));
        CHECK_EQ(btl_wait(me.context, &cancelled, -1), -ECANCELED);
        check_pending(&kept);
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &kept, -1));
    barrier();
    CHECK_PATTERN(exposed.memory, me.rank == FIRST ? SIZE : 0, 1);
    withdraw(&exposed);
}

static void check_put_has_ended(struct btl_completion *flush)
{
    CHECK(btl_done(flush->data));
}

/* The first target is killed during the flush, or is given up just before it. */
static void lose_a_peer(void)
{
    bool is_aborted = *(const bool *)me.plan->data;
    struct btl_completion own = {0}, done = {check_put_has_ended, .data = &own};
    set_scene();
    if (me.rank == FIRST)
        sleep_for_ever();
    if (me.rank == SECOND) {
        keep_silence();
        return;
    }
    HOLD_CONTEXT;
    put(FIRST, 8, 0, NULL);
    put(FIRST, 8, 0, &own);
    put(SECOND, 8, 0, NULL);
    if (is_aborted)
        MUST(btl_endpoint_abort(me.peers[FIRST]));
    MUST(btl_flush_start(me.context, NULL, &done));
    kill_rank(FIRST);
    UNTIL(btl_done(&own));
    check_pending(&done);
    board->may_serve[SECOND] = true;
    REFUSED(btl_wait(me.context, &done, -1), own.status, "proc 1");
    CHECK(own.status < 0);
    MUST(btl_flush(me.context, NULL));

    done.status = 0;
    MUST(btl_flush_start(me.context, me.peers[FIRST], &done));
    REFUSED(btl_wait(me.context, &done, -1), own.status, "proc 1");
}

Test(started_flushes, report_a_lost_peer_once_and_wait_for_the_others)
{
    RUN_RANKS(lose_a_peer, .ranks = 3, .silent = TARGETS, .victims = RANK_BIT(FIRST), .data = &(bool){false});
    RUN_RANKS(lose_a_peer, .ranks = 3, .silent = TARGETS, .victims = RANK_BIT(FIRST), .data = &(bool){true});
}

/* The target closes as soon as it has the last put, so its goodbye may be what confirms that. */
static void see_a_peer_close(void)
{
    bool has_fault = *(const bool *)me.plan->data;
    struct remote remote = released_remote();
    struct btl_completion done = {0};
    set_scene();
    if (me.rank == FIRST) {
        UNTIL(pattern_mismatch(exposed.memory, 8, 1) == 8);
        MUST(close_module());
        board->has_closed = true;
        return;
    }
    if (has_fault)
        put_in_vain(&remote, NULL);
    put(FIRST, 8, 0, NULL);
    MUST(btl_flush_start(me.context, me.next, &done));
    step_for(NULL, BRIEF_MS);
    CHECK_EQ(btl_wait(me.context, &done, -1), has_fault ? -EACCES : 0);
    UNTIL(board->has_closed);
    done.status = 0;
    MUST(btl_flush_start(me.context, me.next, &done));
    MUST(btl_wait(me.context, &done, -1));
}

Test(started_flushes, take_a_goodbye_for_no_error_and_lose_none_by_it)
{
    RUN_RANKS(see_a_peer_close, .params = SILENT, .data = &(bool){false});
    RUN_RANKS(see_a_peer_close, .params = SILENT, .data = &(bool){true});
}
