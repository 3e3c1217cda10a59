/* Large payloads: the receiver chooses the buffer that they are fetched into, or the library does. */
#include "support/harness.h"
#include <stdlib.h>

enum { TAG = 1, LARGE = 300001, MESSAGES = 6 };

struct arrivals {
    int count;
    btl_payload *payloads[MESSAGES];
};

/* Even messages are large, odd ones small. */
static void keep_payload(const struct btl_message *message, void *data)
{
    struct arrivals *arrivals = data;
    int number = *(const int *)message->header;
    CHECK_EQ(number, arrivals->count++);
    CHECK_EQ(message->size, number % 2 ? me.attributes.max_eager : LARGE);
    if (number % 2) {
        CHECK(!message->payload);
        CHECK_PATTERN(message->data, message->size, 1);
    } else {
        CHECK(message->payload && !message->data);
    }
    arrivals->payloads[number] = message->payload;
}

static void fetch_part(btl_payload *payload, size_t size, struct btl_completion *completion)
{
    char *buffer = new_zeroed(LARGE + 2);
    MUST(btl_fetch(payload, buffer + 1, size, completion));
    MUST(completion ? btl_wait(me.context, completion, -1) : btl_flush(me.context, NULL));
    CHECK_PATTERN(buffer + 1, size, 1);
    CHECK(!buffer[0] && all_zero(buffer + 1 + size, LARGE + 1 - size));
    free(buffer);
}

static void fetch_later(void)
{
    struct arrivals arrivals = {0};
    struct btl_completion sent[MESSAGES] = {0}, fetched = {0};
    char *data = new_pattern(LARGE, 1);
    MUST(btl_set_announce_handler(me.module, TAG, keep_payload, &arrivals));
    barrier();
    for (int i = 0; i < MESSAGES; i++)
        RETRY(btl_send_any(me.context, me.next, TAG, &i, sizeof i, data, i % 2 ? me.attributes.max_eager : LARGE, 0,
                           &sent[i]));
    UNTIL(arrivals.count == MESSAGES && btl_done(&sent[MESSAGES - 1]));
    CHECK(!btl_done(&sent[0]) && !btl_done(&sent[2]) && !btl_done(&sent[4]));
    barrier();

    REFUSED(btl_fetch(arrivals.payloads[4], data, LARGE + 1, NULL), -EINVAL, "btl_fetch");
    REFUSED(btl_fetch(arrivals.payloads[4], NULL, LARGE, NULL), -EINVAL, "btl_fetch");
    fetch_part(arrivals.payloads[4], LARGE, &fetched);
    fetch_part(arrivals.payloads[0], 0, &fetched);
    fetch_part(arrivals.payloads[2], 1001, NULL);
    for (int i = 0; i < MESSAGES; i++)
        MUST(btl_wait(me.context, &sent[i], -1));
    free(data);
}

Test(announce, payloads_are_fetched_later_in_any_order_and_in_part)
{
    RUN_RANKS(fetch_later, .params = "max_message=100k");
}

Test(announce, works_with_oneself)
{
    RUN_RANKS(fetch_later, .ranks = 1);
}

struct fetches {
    struct btl_completion fetched;
    char *buffer;
    size_t count;
};

static void fetch_at_once(const struct btl_message *message, void *data)
{
    struct fetches *fetches = data;
    MUST(btl_fetch(message->payload, fetches->buffer + fetches->count++ * LARGE, LARGE, &fetches->fetched));
}

RANKS_TEST(announce, a_fetch_is_never_refused, .rank_params = {"", "operations=1 fragments=2 backlog=1"})
{
    enum { COUNT = 40 };
    struct fetches fetches = {.buffer = new_zeroed(COUNT * LARGE)};
    char *data = new_pattern(LARGE, 2);
    MUST(btl_set_announce_handler(me.module, TAG, fetch_at_once, &fetches));
    barrier();
    for (int i = 0; i < COUNT; i++)
        RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, data, LARGE, 0, NULL));
    MUST(btl_flush(me.context, me.next));
    UNTIL(fetches.count == COUNT);
    MUST(btl_wait(me.context, &fetches.fetched, -1));
    for (int i = 0; i < COUNT; i++)
        CHECK_PATTERN(fetches.buffer + i * LARGE, LARGE, 2);
    free(fetches.buffer);
    free(data);
}

RANKS_TEST(announce, a_payload_above_max_message_is_turned_away, .rank_params = {"", "max_message=100k"})
{
    atomic_int arrived = 0;
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    barrier();
    if (me.rank == 1) {
        UNTIL(arrived == 1 && errors->count == 1);
        CHECK(errors->status == -EMSGSIZE && !errors->peer_lost && errors->proc == 0);
        return;
    }
    struct btl_completion over = {0}, within = {0};
    char *data = new_zeroed(LARGE);
    RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, data, 100 * KIB + 1, 0, &over));
    RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, data, 100 * KIB, 0, &within));
    REFUSED(btl_wait(me.context, &over, -1), -EMSGSIZE, "max_message");
    MUST(btl_wait(me.context, &within, -1));
    free(data);
}
