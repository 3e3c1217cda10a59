/* Senders that never pause. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/victim.h"

enum { REPLY_TAG = 1, REQUEST_TAG };

static void check_growth(size_t before, size_t allowed)
{
    size_t after = resident_bytes();
    CHECK_THAT(sanitized() || after < before + allowed, "memory grew from %zu to %zu", before, after);
}

RANKS_TEST(slow_floods, of_ten_million_at_a_slow_and_then_stopped_receiver, .params = NO_LEASES " backlog=16",
           .seconds = 120)
{
    enum { TOTAL = 10 * 1000 * 1000, STAGES = 10, BACKLOG = 16 };
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .id = 0};
    warm_up();
    size_t before = resident_bytes();
    for (unsigned stage = 1; stage <= STAGES; stage++) {
        if (me.rank == 1) {
            while (inbox->total < stage * (TOTAL / STAGES)) {
                step(me.context);
                step_for(NULL, stage % 2 == 1);
            }
        } else if (stage == STAGES / 2) {
            stop_rank(1);
            for (int tries = 0; tries < TOTAL / STAGES; tries++)
                if (try_note(&stream, 0) < 0)
                    MUST(btl_progress(me.context));
            CHECK_EQ(try_note(&stream, 0), -EAGAIN);
            CHECK(holdings().fragments <= 2 * BACKLOG + 2);
            resume_rank(1);
        }
        if (me.rank == 0)
            send_notes(&stream, stage * (TOTAL / STAGES) - stream.sent);
        check_growth(before, 8 * MIB);
    }
    MUST(btl_flush(me.context, NULL));
}

struct mutual {
    unsigned requests;
    bool full; /* each request and reply fills a packet */
};

static void reply_in_kind(const struct btl_message *request, void *inbox)
{
    take_note(request, inbox);
    MUST(btl_reply(request, REPLY_TAG, NULL, 0, request->data, request->size, 0));
}

static void flood_each_other(void)
{
    const struct mutual *mutual = me.plan->data;
    static struct inbox requests, replies;
    struct stream stream = {me.context, me.next, .size = mutual->full ? me.attributes.max_eager : 0};
    MUST(btl_set_handler(me.module, NOTE_TAG, reply_in_kind, &requests));
    MUST(btl_set_handler(me.module, REPLY_TAG, take_note, &replies));
    send_notes(&stream, mutual->requests / 2);
    size_t before = resident_bytes();
    send_notes(&stream, mutual->requests / 2);
    UNTIL(replies.total == mutual->requests && requests.total == mutual->requests);
    check_growth(before, 6 * MIB);
}

Test(floods, of_requests_both_ways_neither_deadlock_nor_grow)
{
    RUN_RANKS(flood_each_other, .params = NO_LEASES, .data = &(struct mutual){200000, false});
    RUN_RANKS(flood_each_other, .params = NO_LEASES, .data = &(struct mutual){1000, true});
}

Test(floods, of_requests_both_ways_get_by_with_the_smallest_pools)
{
    RUN_RANKS(flood_each_other, .params = SMALLEST_POOLS " credit_pool=0", .data = &(struct mutual){20000, false});
    RUN_RANKS(flood_each_other, .params = SMALLEST_POOLS " credit_pool=0", .data = &(struct mutual){400, true});
}

/* Fairness is measured in packets, not in time: we count the flood's packets that are handled while another peer's
 * packet waits. */
struct fairness {
    atomic_uint flooded, flooded_by_then, handled;
    atomic_bool over;
};

static void take_slowly(const struct btl_message *message, void *data)
{
    struct fairness *shared = data;
    (void)message;
    for (double end = now() + 50e-6; now() < end;)
        continue;
    shared->flooded++;
}

static void take_polite(const struct btl_message *message, void *data)
{
    struct fairness *shared = data;
    (void)message;
    shared->flooded_by_then = shared->flooded;
    shared->handled++;
}

RANKS_TEST(floods, from_one_peer_do_not_starve_another, .ranks = 3, .params = NO_LEASES)
{
    enum { RECEIVER, FLOODER, POLITE, ROUNDS = 20, CREDITS = 16 };
    struct fairness *shared = me.scratch;
    MUST(btl_set_handler(me.module, NOTE_TAG, take_slowly, shared));
    MUST(btl_set_handler(me.module, REQUEST_TAG, take_polite, shared));
    warm_up();
    if (me.rank == FLOODER)
        for (struct stream stream = {me.context, me.peers[RECEIVER], .size = me.attributes.max_eager}; !shared->over;)
            send_notes(&stream, 1);
    MUST(btl_flush(me.context, NULL));
    if (me.rank != POLITE)
        return;
    UNTIL(shared->flooded > 2 * CREDITS);
    unsigned fair_rounds = 0;
    for (unsigned round = 1; round <= ROUNDS; round++) {
        RETRY(btl_send(me.context, me.peers[RECEIVER], REQUEST_TAG, "", 0, BTL_NOW));
        step(me.context);
        unsigned before = shared->flooded;
        UNTIL(shared->handled == round);
        fair_rounds += shared->flooded_by_then <= before + 4 * CREDITS;
    }
    shared->over = true;
    MUST(btl_flush(me.context, NULL));
    CHECK_THAT(fair_rounds > ROUNDS / 2, "only %u of %d rounds were fair", fair_rounds, ROUNDS);
}
