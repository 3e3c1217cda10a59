/* A silent peer counts as lost only if peer_timeout is set and we are waiting for an answer from it. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/shell.h"
#include "support/tasks.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { QUIET_MS = 350, TIMEOUT_MS = 50, ANSWER_MS = 1500, NOTES = 1000 };

static void skip_on_shm_before(unsigned major, unsigned minor, const char *flaw)
{
    if (link_is("shm") && me.attributes.fabric_major * 100 + me.attributes.fabric_minor < major * 100 + minor)
        SKIP("the shm provider of libfabric before %u.%u %s", major, minor, flaw);
}

/* Connects the two ranks. Afterwards rank 1 makes no call of the library until the next barrier. */
static void connect_and_fall_silent(void)
{
    warm_up();
    quiet_barrier();
}

RANKS_TEST(keepalive, fails_nobody_by_default, .ranks = 2)
{
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .id = 0};
    struct btl_completion sent = {0};
    connect_and_fall_silent();
    if (me.rank == 0) {
        stop_rank(1);
        while (try_note(&stream, 0) == 0 && stream.sent < NOTES)
            continue;
        RETRY(
            btl_send_any(me.context, me.next, NOTE_TAG, NULL, 0, &(struct note){1, 0}, sizeof(struct note), 0, &sent));
        CHECK_EQ(btl_wait(me.context, &sent, QUIET_MS), -ETIME);
        resume_rank(1);
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &sent, -1));
    broadcast(0, &stream.sent, sizeof stream.sent);
    UNTIL(me.rank == 0 || inbox->total == stream.sent + 1);
}

RANKS_TEST(keepalive, from_the_start_fails_a_peer_after_peer_timeout, .params = "peer_timeout=100ms",
           .silent = RANK_BIT(1))
{
    skip_on_shm_before(2, 0, "crashes when it first hears from a peer that has closed since");
    if (me.rank == 0) {
        double start = now();
        send_notes(&(struct stream){me.context, me.next, .id = 0}, 1);
        REFUSED(btl_flush(me.context, NULL), -ETIMEDOUT, "peer_timeout");
        CHECK(now() - start >= 0.09);
        MUST(close_module());
    }
    quiet_barrier();
    if (me.rank == 1)
        close_module();
}

RANKS_TEST(keepalive, of_a_peer_that_owes_nothing_is_allowed, .silent = RANK_BIT(1))
{
    struct inbox *inbox = open_inbox();
    connect_and_fall_silent();
    if (me.rank == 0) {
        /* The peer must not time out: nobody waits for this message, and the btl_expect is withdrawn at once. */
        set_peer_timeout(TIMEOUT_MS);
        send_notes(&(struct stream){me.context, me.next, .id = 0}, 1);
        MUST(btl_expect(me.context, me.next, 1));
        MUST(btl_expect(me.context, me.next, 0));
        step_for(me.context, 5 * TIMEOUT_MS * slowness());
        MUST(btl_endpoint_status(me.next));
        set_peer_timeout(0);
    }
    quiet_barrier();
    MUST(btl_flush(me.context, NULL));
    UNTIL(me.rank == 0 || inbox->total == 1);
}

RANKS_TEST(keepalive, of_an_expected_peer_fails_it_unless_it_answers_probes, .victims = RANK_BIT(1),
           .silent = RANK_BIT(1))
{
    struct errors *errors = record_errors();
    warm_up();
    if (me.rank == 0) {
        set_peer_timeout(ANSWER_MS);
        MUST(btl_expect(me.context, me.next, 1));
        step_for(me.context, 3 * ANSWER_MS / 2 * slowness());
        CHECK_EQ(errors->count, 0);
        set_peer_timeout(TIMEOUT_MS);
    }
    barrier();
    if (me.rank == 1)
        sleep_for_ever();
    UNTIL(errors->count);
    CHECK_EQ(errors->status, -ETIMEDOUT);
    CHECK_CONTAINS(errors->text, "peer_timeout");
}

RANKS_TEST(keepalive, ends_with_the_peer_being_told_that_it_was_given_up, .victims = RANK_BIT(1), .silent = RANK_BIT(1))
{
    atomic_bool *told = me.scratch;
    record_errors();
    open_inbox();
    connect_and_fall_silent();
    if (me.rank == 0) {
        set_peer_timeout(TIMEOUT_MS);
        send_notes(&(struct stream){me.context, me.next, .id = 0}, 1);
        REFUSED(btl_flush(me.context, NULL), -ETIMEDOUT, "proc 1");
        quiet_barrier();
        UNTIL(*told);
        return;
    }
    quiet_barrier();
    send_notes(&(struct stream){me.context, me.next, .id = 1}, 1);
    REFUSED(btl_flush(me.context, NULL), -ECONNRESET, "proc 0");
    *told = true;
}

static char *dump(void)
{
    static char text[16 << 10];
    FILE *stream = fmemopen(text, sizeof text, "w");
    CHECK(stream);
    MUST(btl_dump(me.module, stream));
    fclose(stream);
    return text;
}

RANKS_TEST(keepalive, of_one_peer_delays_no_flush_to_another_and_shows_in_the_dump, .ranks = 3, .victims = RANK_BIT(1),
           .params = "fragments=8 close_timeout=100ms")
{
    skip_on_shm_before(2, 5, "completes transfers in one order for all peers, so a stopped one holds up the rest");
    struct remote remotes[3], mine = accept_tasks(HEAP_MEMORY);
    open_inbox();
    allgather(&mine, remotes, sizeof mine);
    connect_and_fall_silent();
    if (me.rank == 1)
        sleep_for_ever();
    if (me.rank == 2)
        return;
    stop_rank(1);
    struct tasks *stuck = new_tasks(me.peers[1], &remotes[1]), *others = new_tasks(me.peers[2], &remotes[2]);
    struct stream stream = {me.context, me.peers[1], .size = me.attributes.max_eager};
    RETRY(try_task(stuck, TASK_LARGE_SEND));
    for (int i = 0; i < MAX_TASKS - 1; i++, step(me.context))
        CHECK(try_task(stuck, i % TASK_KINDS) >= -EAGAIN);
    while (try_note(&stream, 0) == 0)
        step(me.context);

    for (enum task_kind kind = 0; kind < TASK_KINDS; kind++)
        RETRY(try_task(others, kind));
    send_notes(&(struct stream){me.context, me.peers[2], .size = stream.size}, 100);
    MUST(btl_flush(me.context, me.peers[2]));
    check_each_completed_once(others);

    char *text = dump();
    CHECK_CONTAINS(text, "proc 1 context 0");
    CHECK_CONTAINS(text, "request   credits ");
    CHECK(strtol(strstr(strstr(text, "proc 1 context 0"), "queued ") + strlen("queued "), NULL, 10) > 0);
    CHECK_CONTAINS(text, "the oldest, a large send, awaits");
    REFUSED(close_module(), -ETIMEDOUT, "proc 1");
    check_each_completed_once(stuck);
    free_tasks(stuck);
    free_tasks(others);
}

static void expect_first_pattern(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK_PATTERN(message->data, message->size, 1);
}

/* If the cache kept the key of the abandoned send alive, the receiver would fetch the buffer's new bytes as the
 * message. */
RANKS_TEST(keepalive, a_large_send_that_was_given_up_cannot_be_fetched_later, .params = "cache=on",
           .victims = RANK_BIT(1), .silent = RANK_BIT(1))
{
    enum { TAG = 20 };
    if (link_is_shimmed())
        SKIP("the shim takes the use of a dead key for a breach");
    struct btl_completion sent = {0};
    char *payload = new_pattern(MIB, 1);
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, expect_first_pattern, NULL));
    connect_and_fall_silent();
    if (me.rank == 0) {
        set_peer_timeout(TIMEOUT_MS);
        MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, payload, MIB, 0, &sent));
        CHECK_EQ(btl_wait(me.context, &sent, -1), -ETIMEDOUT);
        CHECK(btl_done(&sent));
        fill_pattern(payload, MIB, 2);
    }
    quiet_barrier();
    for (double end = now() + 0.3; me.rank == 1 && !errors->count && now() < end;)
        serve();
    barrier();
    close_module();
    free(payload);
}
