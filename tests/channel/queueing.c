/* BTL_QUEUE: a call is queued where it would be refused, up to queue_limit. */
#include "channel/channel.h"
#include "support/inside.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, ECHO = 2, LIMIT = 40, LARGE = 64 << 10 };
enum call { SEND, SENDV, FRAGMENT, LARGE_SEND, PUT, GET, PUTV, GET_NOTIFY, ATOMIC, CALLS };

#define TIGHT "credits=1 backlog=2 operations=4 queue_limit=40 max_eager=1k atomics=cpu"

static atomic_int arrivals;
static struct exposed exposed;
static struct btl_completion done;
static char buffer[LARGE];

static int send_fragment(unsigned flags)
{
    static struct btl_fragment *fragment;
    if (!fragment)
        MUST(btl_fragment_alloc(me.context, &fragment));
    return btl_fragment_send(me.context, me.next, TAG, fragment, me.attributes.max_eager, flags, &done);
}

static int post(enum call call, unsigned flags)
{
    const struct remote *far = exposed.next;
    size_t size = me.attributes.max_eager;
    struct btl_piece piece = {buffer, far->address, size};
    switch (call) {
    case SEND:
        return btl_send(me.context, me.next, TAG, buffer, size, flags);
    case SENDV:
        return btl_sendv(me.context, me.next, TAG, NULL, 0, &(struct iovec){buffer, size}, 1, flags, &done);
    case FRAGMENT:
        return send_fragment(flags);
    case LARGE_SEND:
        return btl_send_any(me.context, me.next, TAG, NULL, 0, buffer, 2 * size, flags, &done);
    case PUT:
        return btl_put(me.context, me.next, buffer, size, far->address, far->key, flags, &done);
    case GET:
        return btl_get(me.context, me.next, buffer, size, far->address, far->key, flags, &done);
    case PUTV:
        return btl_putv(me.context, me.next, &piece, 1, far->key, flags, &done);
    case GET_NOTIFY:
        return btl_get_notify(me.context, me.next, &piece, 1, far->key, TAG, 0, flags, &done);
    default:
        return btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &(uint64_t){1}, buffer, far->address, far->key,
                          flags, &done);
    }
}

/* Returns how many calls were taken while the peer stood still. */
static int post_beyond_the_limits(enum call call)
{
    int taken = 0, queued = 0, status;
    while ((status = post(call, 0)) == 0)
        taken++;
    CHECK_EQ(status, -EAGAIN);
    while (post(call, BTL_QUEUE) == 0)
        queued++;
    uint32_t pending = done.pending;
    REFUSED(post(call, BTL_QUEUE | BTL_LOCAL), -ENOBUFS, "queue_limit");
    REFUSED(post(call, BTL_QUEUE | BTL_NOW), -EINVAL, "BTL_NOW");
    CHECK(post(call, 0) == -EAGAIN && done.pending == pending);
    /* The offers of large sends share a packet, and a list takes an operation for its piece too. */
    int in_a_packet = call == LARGE_SEND ? (int)(me.attributes.max_eager / sizeof(struct offer)) : 1;
    CHECK_THAT(queued >= LIMIT / 2 && queued <= LIMIT * in_a_packet, "call %d was queued %d times", call, queued);
    return taken + queued;
}

/* The queue must not drain while it is measured, so there is no background thread, and no lease: on a crowded host the
 * round trip looks long enough for one. */
RANKS_TEST(queueing, each_call_is_queued_up_to_the_limit_and_none_is_lost, .params = TIGHT " credit_pool=0 " SILENT)
{
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    exposed = expose(LARGE, ALL_ACCESS | BTL_REVOCABLE, HEAP_MEMORY);
    for (enum call call = 0; call < CALLS; call++) {
        int taken = 0;
        arrivals = 0;
        barrier();
        quiet_barrier();
        if (me.rank == 0)
            taken = post_beyond_the_limits(call);
        quiet_barrier();
        MUST(btl_wait(me.context, &done, -1));
        MUST(btl_flush(me.context, NULL));
        broadcast(0, &taken, sizeof taken);
        UNTIL(me.rank == 0 || arrivals == (call <= LARGE_SEND || call == GET_NOTIFY ? taken : 0));
        CHECK(me.rank == 0 || call != ATOMIC || *(uint64_t *)exposed.memory == (uint64_t)taken);
    }
    withdraw(&exposed);
}

static void burst(const struct btl_message *message, void *data)
{
    (void)data;
    for (int i = 0; i < LIMIT; i++) {
        memcpy(buffer, &i, sizeof i);
        MUST(btl_send(message->context, message->source, ECHO, buffer, me.attributes.max_eager, BTL_QUEUE));
    }
}

static void check_order(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK_EQ(*(const int *)message->data, arrivals++);
}

RANKS_TEST(queueing, two_handlers_flood_each_other_in_order, .params = TIGHT " fragments=2")
{
    MUST(btl_set_handler(me.module, TAG, burst, NULL));
    MUST(btl_set_handler(me.module, ECHO, check_order, NULL));
    barrier();
    MUST(btl_send(me.context, me.next, TAG, "", 0, BTL_QUEUE));
    UNTIL(arrivals == LIMIT);
}

RANKS_TEST(queueing, a_full_queue_holds_up_no_other_peer_and_goes_with_its_own, .ranks = 3, .victims = RANK_BIT(1),
           .params = TIGHT " fragments=8", .silent = RANK_BIT(1))
{
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    barrier();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    if (me.rank == 0) {
        size_t fragments = holdings().fragments;
        while (btl_send(me.context, me.peers[1], TAG, buffer, me.attributes.max_eager, BTL_QUEUE) == 0)
            continue;
        CHECK(holdings().fragments >= fragments + LIMIT);
        for (int i = 0; i < LIMIT; i++)
            RETRY(btl_send(me.context, me.peers[2], TAG, buffer, me.attributes.max_eager, 0));
        MUST(btl_flush(me.context, me.peers[2]));
        MUST(btl_endpoint_abort(me.peers[1]));
        UNTIL(holdings().fragments < fragments + LIMIT / 2);
    }
    UNTIL(me.rank == 0 || arrivals == LIMIT);
}
