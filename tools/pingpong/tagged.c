/* Measures tagged messages. A lane's tag is its index. The server keeps a window of receives posted for each lane, and
 * answers when all have ended: with as many bytes when the window is 1, and otherwise with none. */
#include "pingpong/pingpong.h"

static uint64_t seed_of(const struct lane *lane, uint64_t slot)
{
    return lane->round << 20 ^ slot;
}

static void prepare(struct lane *lane)
{
    for (uint64_t slot = 0; slot < lane->bench->plan.window; slot++)
        pattern_fill(lane->source + slot * lane->size, lane->size, seed_of(lane, slot));
}

static void finish(const struct lane *lane, struct btl_completion *completion)
{
    while (!lane->bench->plan.sleeps && !btl_done(completion))
        tool_check(btl_progress(lane->context));
    if (!btl_done(completion) || completion->status)
        tool_check(btl_wait(lane->context, completion, -1));
}

static void step(struct lane *lane)
{
    btl_context *context = lane->context;
    btl_endpoint *peer = lane->bench->peer;
    const char *source = lane->source;
    size_t size = lane->size, stride = slot_stride(&lane->bench->plan, size);
    for (uint64_t left = lane->bench->plan.window; left; left--, source += stride)
        POST(lane, btl_tag_send(context, peer, lane->index, source, size, BTL_TAG_AT_ONCE, &lane->sent));
    tool_check(btl_tag_receive(context, peer, lane->index, BTL_TAG_EXACT, lane->destination, size, &lane->matched, 0,
                               &lane->fetched));
    finish(lane, &lane->fetched);
    finish(lane, &lane->sent);
}

static void verify(struct lane *lane)
{
    size_t size = lane->bench->plan.window == 1 ? lane->size : 0;
    if (lane->matched.size != size)
        tool_fail("check failed: an answer had %zu bytes, not %zu", lane->matched.size, size);
    pattern_verify(lane->destination, size, seed_of(lane, 0), "an answer");
}

const struct exercise tag_exercise = {prepare, step, verify};

/* The server does not know which size comes next, so each slot has room for the largest. */
static char *slot_of(const struct lane *lane, uint64_t slot)
{
    return lane->destination + slot * slot_stride(&lane->bench->plan, lane->bench->plan.most_size);
}

static void post_window(struct lane *lane)
{
    const struct bench *bench = lane->bench;
    for (uint64_t slot = 0; slot < bench->plan.window; slot++)
        tool_check(btl_tag_receive(bench->info.context, bench->peer, lane->index, BTL_TAG_EXACT, slot_of(lane, slot),
                                   bench->plan.most_size, &lane->matched, 0, &lane->fetched));
}

/* The next window comes only after the driver has the answer, so its receives may share the answer's buffer. */
static void answer_window(struct btl_completion *fetched)
{
    struct lane *lane = fetched->data;
    const struct bench *bench = lane->bench;
    if (fetched->status == -ESHUTDOWN)
        return;
    if (fetched->status < 0)
        tool_fail("a message could not be received: error %d", fetched->status);
    lane->round++;
    for (uint64_t slot = 0; bench->plan.check && slot < bench->plan.window; slot++)
        pattern_verify(slot_of(lane, slot), lane->matched.size, seed_of(lane, slot), "a message");
    tool_check(btl_tag_send(bench->info.context, bench->peer, lane->index, lane->destination,
                            bench->plan.window == 1 ? lane->matched.size : 0, BTL_TAG_AT_ONCE, &lane->sent));
    post_window(lane);
}

void tagged_listen(struct bench *bench)
{
    for (struct lane *lane = bench->lanes; lane < bench->lanes + bench->plan.threads; lane++) {
        lane->fetched = (struct btl_completion){.callback = answer_window, .data = lane};
        post_window(lane);
    }
}
