/* Promise 7: what was accepted is delivered or reported, also when close follows at once. */
#include "support/harness.h"
#include "support/notes.h"
#include "support/victim.h"
#include <stdlib.h>

enum { TAG = 1, NOTES = 3000 };

RANKS_TEST(close, delivers_all_that_was_accepted, .ranks = 2)
{
    struct exposed exposed = expose(MIB, BTL_WRITE, HEAP_MEMORY);
    struct inbox *inbox = open_inbox();
    struct errors *errors = record_errors();
    atomic_int large = 0;
    void *data = new_pattern(MIB, 1);
    MUST(btl_set_handler(me.module, TAG, count_message, &large));
    barrier();
    if (me.rank == 0) {
        struct btl_completion done = {0};
        struct stream stream = {.context = me.context, .endpoint = me.next, .size = 100};
        send_notes(&stream, NOTES);
        RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, data, MIB, 0, &done));
        RETRY(btl_put(me.context, me.next, data, MIB, exposed.next->address, exposed.next->key, 0, NULL));
        send_notes(&stream, 10);
        MUST(close_module());
        CHECK(done.pending == 0 && done.status == 0);
    } else {
        UNTIL(errors->goodbyes == 1);
        CHECK(inbox->total == NOTES + 10 && large == 1 && errors->count == 0);
        CHECK_PATTERN(exposed.memory, MIB, 1);
        CHECK_EQ(btl_endpoint_status(me.next), -ESHUTDOWN);
        REFUSED(btl_send(me.context, me.next, TAG, "", 0, 0), -ESHUTDOWN, "btl_send");
        MUST(btl_flush(me.context, me.next));
        MUST(close_module());
    }
    free(exposed.memory);
    free(exposed.remotes);
    free(data);
}

RANKS_TEST(close, waits_for_a_late_receiver_of_a_first_message, .start = START_OPEN, .params = "close_timeout=600s")
{
    struct inbox *inbox = open_inbox();
    if (me.rank == 0) {
        struct stream stream = {.context = me.context, .endpoint = add_rank(1)};
        for (int i = 0; i < 20; i++)
            MUST(try_note(&stream, 0));
        quiet_barrier();
        MUST(close_module());
    } else {
        quiet_barrier();
        step_for(NULL, 50);
        UNTIL(inbox->total == 20);
    }
}

RANKS_TEST(close, by_all_at_once_loses_nothing_silently, .ranks = 3, .start = START_BARE)
{
    enum { BURST = 200 };
    for (int round = 0; round < 3; round++) {
        open_module("close_parallel=1");
        struct inbox *inbox = open_inbox();
        struct {
            int status;
            unsigned got[3];
        } mine, all[3];
        quiet_barrier();
        for (int rank = 0; rank < me.ranks; rank++) {
            struct stream stream = {.context = me.context, .endpoint = add_rank(rank), .id = me.rank};
            for (int i = 0; i < BURST; i++)
                MUST(try_note(&stream, 0));
        }
        /* In the first round all ranks close together; in the others, higher ranks close later. */
        quiet_barrier();
        step_for(NULL, round * me.rank);
        mine.status = close_module();
        for (int rank = 0; rank < me.ranks; rank++)
            mine.got[rank] = inbox->next[rank];
        allgather(&mine, all, sizeof mine);
        CHECK_THAT(mine.status == 0 || mine.status == -ESHUTDOWN || mine.status == -ECONNRESET, "%d", mine.status);
        for (int rank = 0; mine.status == 0 && rank < me.ranks; rank++)
            CHECK_EQ(all[rank].got[me.rank], BURST);

        /* A close may fail only because a peer left first. So the first rank to leave must have succeeded, and the
         * loop above has checked the delivery of at least its messages. */
        int succeeded = 0;
        for (int rank = 0; rank < me.ranks; rank++)
            succeeded += all[rank].status == 0;
        CHECK_THAT(succeeded > 0, "every close failed in round %d", round);
    }
}

RANKS_TEST(close, reports_what_a_silent_peer_never_confirmed, .params = "close_timeout=50ms", .victims = 1 << 1,
           .silent = RANK_BIT(1))
{
    static char large[MIB];
    warm_up();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    struct btl_completion small_done = {0}, large_done = {0};
    RETRY(btl_sendv(me.context, me.next, TAG, NULL, 0, NULL, 0, 0, &small_done));
    RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, large, sizeof large, 0, &large_done));
    REFUSED(close_module(), -ETIMEDOUT, "btl_close");
    CHECK(small_done.pending == 0 && small_done.status < 0);
    CHECK(large_done.pending == 0 && large_done.status < 0);
}

RANKS_TEST(close, succeeds_beside_a_silent_peer_that_owes_nothing, .params = "close_timeout=50ms", .victims = 1 << 1,
           .silent = RANK_BIT(1))
{
    warm_up();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    MUST(close_module());
}

static void keep_announced(const struct btl_message *message, void *payload)
{
    *(btl_payload **)payload = message->payload;
}

RANKS_TEST(close, fails_a_send_whose_payload_was_never_fetched, .params = "close_timeout=200ms")
{
    static char large[MIB];
    btl_payload *payload = NULL;
    struct btl_completion done = {0};
    MUST(btl_set_announce_handler(me.module, TAG, keep_announced, &payload));
    record_errors();
    barrier();
    if (me.rank == 0) {
        RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, large, sizeof large, 0, &done));
        CHECK(btl_wait(me.context, &done, -1) < 0);
    } else {
        UNTIL(payload);
    }
    MUST(close_module());
    CHECK_EQ(done.pending, 0);
}
