/* Measures sends. The last message of each window is answered: with as many bytes when the window is 1, and otherwise
 * with none. */
#include "pingpong/pingpong.h"
#include <string.h>

/* A payload up to this size shares a cache line with its record's header, so the receiver reads it anyway. */
enum { READ_ANYWAY = 64 };

/* The header of a message that is large or checked. Other messages have no header. */
struct label {
    uint32_t lane, slot;
    uint64_t round;
};

/* A plain answer is a reply, so it comes to the context of the lane that asked. */
static struct lane *lane_of(struct bench *bench, const struct btl_message *message)
{
    if (message->header_size)
        return &bench->lanes[((const struct label *)message->header)->lane];
    struct lane *lane = bench->lanes;
    while (lane->context != message->context)
        lane++;
    return lane;
}

static uint64_t seed_of(struct label label)
{
    return label.round << 20 ^ label.slot;
}

static bool is_large(const struct lane *lane)
{
    return lane->size > lane->bench->max_eager;
}

void await_answer(struct lane *lane)
{
    while (!atomic_load_explicit(&lane->answered, memory_order_acquire))
        idle(lane->bench, lane->context);
    atomic_store_explicit(&lane->answered, false, memory_order_relaxed);
}

static void prepare(struct lane *lane)
{
    for (uint32_t slot = 0; slot < lane->bench->plan.window; slot++)
        pattern_fill(lane->source + slot * lane->size, lane->size, seed_of((struct label){0, slot, lane->round}));
}

static void send_plain(struct lane *lane)
{
    btl_context *context = lane->context;
    btl_endpoint *peer = lane->bench->peer;
    const char *source = lane->source;
    size_t size = lane->size;
    for (uint64_t left = lane->bench->plan.window; left > 1; left--)
        POST(lane, btl_send(context, peer, TAG_PING, source, size, 0));
    POST(lane, btl_send(context, peer, TAG_LAST_PING, source, size, 0));
}

static void send_labelled(struct lane *lane)
{
    const struct plan *plan = &lane->bench->plan;
    for (uint32_t slot = 0; slot < plan->window; slot++)
        POST(lane, btl_send_any(lane->context, lane->bench->peer, slot + 1 < plan->window ? TAG_PING : TAG_LAST_PING,
                                &(struct label){lane->index, slot, lane->round}, sizeof(struct label),
                                lane->source + slot * slot_stride(plan, lane->size), lane->size, 0,
                                is_large(lane) ? &lane->sent : NULL));
}

static void step(struct lane *lane)
{
    if (is_large(lane) || lane->bench->plan.check)
        send_labelled(lane);
    else
        send_plain(lane);
    await_answer(lane);
    if (is_large(lane))
        tool_check(btl_wait(lane->context, &lane->sent, -1));
}

static void verify(struct lane *lane)
{
    if (is_large(lane) && lane->bench->plan.window == 1)
        pattern_verify(lane->destination, lane->size, seed_of((struct label){0, 0, lane->round}), "an answer");
}

const struct exercise send_exercise = {prepare, step, verify};

/* Runs at the server when all of a window's large payloads have been fetched. */
static void answer_window(struct btl_completion *fetched)
{
    struct lane *lane = fetched->data;
    const struct plan *plan = &lane->bench->plan;
    if (fetched->status < 0)
        tool_fail("a payload could not be fetched: error %d", fetched->status);
    for (uint32_t slot = 0; plan->check && slot < plan->window; slot++)
        pattern_verify(lane->destination + slot * lane->size, lane->size, seed_of((struct label){0, slot, lane->round}),
                       "a message");
    POST(lane, btl_send_any(lane->context, lane->bench->peer, TAG_PONG, &(struct label){lane->index, 0, lane->round},
                            sizeof(struct label), lane->destination, plan->window == 1 ? lane->size : 0, 0, NULL));
}

static void take_labelled(const struct btl_message *message, struct bench *bench)
{
    struct label label = *(const struct label *)message->header;
    struct lane *lane = &bench->lanes[label.lane];
    if (label.slot != lane->tally++ % bench->plan.window)
        tool_fail("check failed: message %u of a window came out of order", label.slot);
    if (!message->payload) {
        pattern_verify(message->data, message->size, seed_of(label), "a message");
        return;
    }
    if (label.slot == 0) {
        lane->context = message->context;
        lane->size = message->size;
        lane->round = label.round;
        lane->fetched = (struct btl_completion){.callback = answer_window, .data = lane};
        tool_check(btl_hold(lane->context, &lane->fetched));
    }
    tool_check(btl_fetch(message->payload, lane->destination + label.slot * slot_stride(&bench->plan, lane->size),
                         lane->size, &lane->fetched));
    if (message->tag == TAG_LAST_PING)
        tool_check(btl_release(lane->context, &lane->fetched));
}

/* Copies the payload out. A handler that ignored it would not bring it into this core's cache, and would flatter the
 * sizes up to max_eager. */
static __attribute__((noinline)) void copy_payload(const struct btl_message *message)
{
    static _Thread_local char buffer[64 << 10];
    memcpy(buffer, message->data, message->size);
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

static void on_ping(const struct btl_message *message, void *bench)
{
    if (__builtin_expect(message->header_size != 0, 0))
        take_labelled(message, bench);
    else if (__builtin_expect(message->size > READ_ANYWAY, 0))
        copy_payload(message);
}

static void on_last_ping(const struct btl_message *message, void *data)
{
    struct bench *bench = data;
    /* With a window of 1 the reply below reads the payload, so it need not be read here. */
    if (message->header_size || bench->plan.window > 1)
        on_ping(message, bench);
    if (!message->payload)
        tool_check(btl_reply(message, TAG_PONG, message->header, message->header_size, message->data,
                             bench->plan.window == 1 ? message->size : 0, 0));
}

/* Marks the lane as answered, and wakes its thread, since the answer may have been handled by another. */
static void mark_answered(struct lane *lane)
{
    atomic_store_explicit(&lane->answered, true, memory_order_release);
    if (lane->bench->plan.threads > 1 && lane->bench->plan.sleeps)
        btl_wake(lane->context);
}

static void on_answer_fetched(struct btl_completion *fetched)
{
    if (fetched->status < 0)
        tool_fail("an answer could not be fetched: error %d", fetched->status);
    mark_answered(fetched->data);
}

static void on_pong(const struct btl_message *message, void *data)
{
    struct lane *lane = lane_of(data, message);
    if (message->payload) {
        lane->fetched = (struct btl_completion){.callback = on_answer_fetched, .data = lane};
        tool_check(btl_fetch(message->payload, lane->destination, message->size, &lane->fetched));
        return;
    }
    if (message->header_size)
        pattern_verify(message->data, message->size, seed_of(*(const struct label *)message->header), "an answer");
    else if (message->size > READ_ANYWAY)
        copy_payload(message);
    mark_answered(lane);
}

void messages_listen(struct bench *bench)
{
    tool_check(btl_set_announce_handler(bench->info.module, TAG_PING, on_ping, bench));
    tool_check(btl_set_announce_handler(bench->info.module, TAG_LAST_PING, on_last_ping, bench));
    tool_check(btl_set_announce_handler(bench->info.module, TAG_PONG, on_pong, bench));
}
