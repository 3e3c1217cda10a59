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
    CHECK(!link_is("tcp") || !link_has_rma() || counters_of(me.module).native_operations >= before + 2);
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

static void send_payload(btl_context *context, const void *payload)
{
    RETRY_ON(context, btl_send_any(context, me.next, TAG, NULL, 0, payload, SIZE, 0, NULL));
    MUST(btl_flush(context, NULL));
}

/* Peers reach a context that is no receiver only for its payloads. The cache makes those share registrations, of which
 * the first is older than the context and the second newer. */
static void send_from_a_later_context(void)
{
    atomic_int arrived = 0;
    void *older = new_pattern(SIZE, 0), *newer = new_pattern(SIZE, 0);
    MUST(btl_set_handler(me.module, TAG, take_payload, &arrived));
    barrier();
    if (me.rank == 0) {
        send_payload(me.context, older);
        btl_context *later = make_context();
        send_payload(me.context, newer);
        send_payload(later, older);
        send_payload(later, newer);
    }
    UNTIL(me.rank == 0 || arrived == 4);
    check_nothing_broke();
    free(older);
    free(newer);
}

Test(threads_domains, a_later_context_serves_older_and_newer_registrations)
{
    RUN_RANKS(send_from_a_later_context, .params = "cache=on cache_monitor=off");
}

Test(threads_domains, a_later_context_serves_what_is_registered_for_it_alone)
{
    RUN_RANKS(send_from_a_later_context, .params = "cache=off");
}
