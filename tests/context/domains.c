/* On tcp each context has a libfabric domain of its own, and a region must be reachable through all of them. */
#include "support/harness.h"
#include <stdlib.h>

enum { TAG = 1, SIZE = 200 << 10 };

static btl_context *make_context(void)
{
    btl_context *context;
    MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &context));
    return context;
}

/* The size is too large to pack, so the provider moves the bytes. */
static void put_and_get(btl_context *context, const struct exposed *exposed, uint64_t seed)
{
    void *source = new_pattern(SIZE, seed), *copy = new_zeroed(SIZE);
    uint64_t before = counters_of(me.module).native_operations;
    RETRY_ON(context, btl_put(context, me.next, source, SIZE, exposed->next->address, exposed->next->key, 0, NULL));
    MUST(btl_flush(context, me.next));
    RETRY_ON(context, btl_get(context, me.next, copy, SIZE, exposed->next->address, exposed->next->key, 0, NULL));
    MUST(btl_flush(context, me.next));
    CHECK_PATTERN(copy, SIZE, seed);
    CHECK(!link_is("tcp") || counters_of(me.module).native_operations >= before + 2);
    free(source);
    free(copy);
}

/* A key that a domain lacks would break the connection, and the transfer would then succeed by record. */
static void check_nothing_broke(void)
{
    barrier();
    CHECK_EQ(counters_of(me.module).reconnections, 0);
}

RANKS_TEST(threads_domains, each_receiver_serves_every_region, .params = "receivers=2")
{
    struct exposed first = expose(SIZE, ALL_ACCESS, HEAP_MEMORY), gone = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    withdraw(&gone);
    btl_context *contexts[] = {make_context(), make_context()};
    struct exposed second = expose(SIZE, ALL_ACCESS, ALLOCATED_MEMORY);
    for (size_t i = 0; me.rank == 0 && i < COUNT_OF(contexts); i++) {
        put_and_get(contexts[i], &first, i);
        put_and_get(contexts[i], &second, i);
    }
    check_nothing_broke();
    withdraw(&first);
    withdraw(&second);
}

static void take_payload(const struct btl_message *message, void *count)
{
    CHECK_EQ(message->size, SIZE);
    CHECK_PATTERN(message->data, SIZE, 0);
    ++*(atomic_int *)count;
}

/* Rank 1's only channel leads to the later context, which has introduced itself with a large message. */
RANKS_TEST(threads_domains, a_later_context_serves_its_payloads_and_older_and_newer_regions, .ranks = 2)
{
    atomic_int arrived = 0;
    void *payload = new_pattern(SIZE, 0);
    MUST(btl_set_handler(me.module, TAG, take_payload, &arrived));
    struct exposed older = expose(SIZE, ALL_ACCESS, HEAP_MEMORY), gone = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    withdraw(&gone);
    btl_context *later = make_context();
    struct exposed newer = expose(SIZE, ALL_ACCESS, HEAP_MEMORY);
    if (me.rank == 0) {
        RETRY_ON(later, btl_send_any(later, me.next, TAG, NULL, 0, payload, SIZE, 0, NULL));
        MUST(btl_flush(later, NULL));
    } else {
        UNTIL(arrived);
        put_and_get(me.context, &older, 1);
        put_and_get(me.context, &newer, 2);
    }
    check_nothing_broke();
    withdraw(&older);
    withdraw(&newer);
    free(payload);
}
