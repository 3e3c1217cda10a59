/* Large payloads that are fetched before their turn at an ordinary handler. */
#include "message/message.h"
#include "module/module.h"
#include "support/harness.h"
#include "support/inside.h"
#include <stdlib.h>

enum { TAG = 1, UNHANDLED_TAG, MESSAGES = 60, LEAST_LARGE = 61 << 10, LARGEST = 100 << 10, TOO_LARGE = 200 << 10 };

/* Without cross-memory attach, a payload comes only while its sender makes progress. */
#define PREFETCH(bytes) "cross_memory=off max_message=100k prefetch=" bytes

static struct {
    uint32_t next;
    size_t most_ahead;
} seen;

static struct pool_use {
    size_t ahead, spare_bytes;
} pool(void)
{
    HOLD_CONTEXT;
    return (struct pool_use){*prefetched_by(&me.context->worker), blocks_of(&me.context->worker)->spare_bytes};
}

/* Of each five messages the first is small. */
static size_t size_of(uint32_t number)
{
    uint64_t random = number;
    return number % 5 ? LEAST_LARGE + splitmix64(&random) % (LARGEST - LEAST_LARGE) : number;
}

static void take(const struct btl_message *message, void *source)
{
    uint32_t number = seen.next++;
    CHECK_EQ(*(const uint32_t *)message->header, number);
    CHECK_EQ(message->size, size_of(number));
    CHECK(memcmp(message->data, (char *)source + number, message->size) == 0);
    CHECK(pool().ahead <= me.module->shared.params.prefetch / 2);
    CHECK(pool().spare_bytes <= max_u64(me.module->shared.params.prefetch, LEAST_SPARE));
    seen.most_ahead = max_u64(seen.most_ahead, pool().ahead);
}

/* Message i begins at byte i of the source, so that each has different contents. */
static char *prepare(void)
{
    char *source = new_pattern(TOO_LARGE, 1);
    MUST(btl_set_handler(me.module, TAG, take, source));
    barrier();
    return source;
}

static void send_number(const char *source, uint32_t number)
{
    RETRY(btl_send_any(me.context, me.next, TAG, &number, sizeof number, source + number, size_of(number), 0, NULL));
}

static void send_mixture(void)
{
    struct btl_completion too_large = {0}, unhandled = {0};
    struct errors *errors = record_errors();
    char *source = prepare();
    for (uint32_t number = 0; me.rank == 0 && number < MESSAGES; number++) {
        send_number(source, number);
        if (number == 7)
            RETRY(btl_send_any(me.context, me.next, TAG, NULL, 0, source, TOO_LARGE, 0, &too_large));
        if (number == 12)
            RETRY(btl_send_any(me.context, me.next, UNHANDLED_TAG, NULL, 0, source, LARGEST, 0, &unhandled));
    }
    if (me.rank == 0) {
        CHECK_EQ(btl_wait(me.context, &too_large, -1), -EMSGSIZE);
        CHECK_EQ(btl_wait(me.context, &unhandled, -1), -ENOMSG);
        MUST(btl_flush(me.context, NULL));
    } else {
        UNTIL(seen.next == MESSAGES);
        CHECK_EQ(errors->count, 2);
        CHECK_EQ(seen.most_ahead > 0, me.module->shared.params.prefetch > 0);
        CHECK_EQ(pool().ahead, 0);
        UNTIL(pool().spare_bytes <= LEAST_SPARE);
    }
    barrier();
    free(source);
}

Test(prefetch, keeps_the_order_and_its_bound_around_payloads_that_are_refused)
{
    RUN_RANKS(send_mixture, .params = PREFETCH("600k"));
}

Test(prefetch, can_be_turned_off)
{
    RUN_RANKS(send_mixture, .params = PREFETCH("0"));
}

/* The sender makes no call after its requests have left, and the receiver none before. So the sender serves none of the
 * gets. */
RANKS_TEST(unit_prefetch, gives_its_room_back_when_the_sender_dies, .params = "local=on " PREFETCH("32m"),
           .victims = 1 << 0, .silent = RANK_BIT(0), .rank_params[1] = LONG_TICK)
{
    struct errors *errors = record_errors();
    char *source = prepare();
    quiet_barrier();
    for (uint32_t number = 0; me.rank == 0 && number < 5; number++)
        send_number(source, number);
    if (me.rank == 0)
        MUST(btl_progress(me.context));
    quiet_barrier();
    if (me.rank == 0)
        QUIETLY_UNTIL(rank_ended(1));
    UNTIL(pool().ahead);
    kill_rank(0);
    UNTIL(errors->count && pool().ahead == 0);
    CHECK_EQ(seen.next, 1);
    free(source);
}
