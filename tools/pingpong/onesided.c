/* Puts, gets and fetch-adds: a window of them, and then a flush. */
#include "pingpong/pingpong.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What the server is asked to look at after a checked put. */
struct claim {
    uint64_t offset, size, seed;
};

static size_t window_bytes(const struct lane *lane)
{
    return lane->size * slots_for(&lane->bench->plan, lane->size);
}

static void flush(struct lane *lane)
{
    const struct bench *bench = lane->bench;
    tool_check(bench->window ? btl_window_quiet(lane->context, bench->window, bench->server)
                             : btl_flush(lane->context, bench->peer));
}

static void put_prepare(struct lane *lane)
{
    pattern_fill(lane->source, window_bytes(lane), lane->round);
}

static void put_step(struct lane *lane)
{
    const struct bench *bench = lane->bench;
    /* These values are copied into locals, because the loop must cost less than the put that it times. */
    btl_context *context = lane->context;
    btl_window *window = bench->window;
    const char *source = lane->source;
    int server = bench->server;
    size_t size = lane->size, stride = slot_stride(&bench->plan, size), remote = lane->remote;
    for (uint64_t left = bench->plan.window; left; left--, source += stride, remote += stride) {
        if (window)
            tool_check(btl_window_put(context, window, server, remote, source, size, NULL));
        else
            POST(lane, btl_put(context, bench->peer, source, size, bench->target.address + remote, bench->target.key, 0,
                               NULL));
    }
    flush(lane);
}

static void put_verify(struct lane *lane)
{
    struct claim claim = {lane->remote, window_bytes(lane), lane->round};
    POST(lane, btl_send(lane->context, lane->bench->peer, TAG_VERIFY, &claim, sizeof claim, 0));
    await_answer(lane);
}

static void on_verify(const struct btl_message *message, void *data)
{
    const struct claim *claim = message->data;
    pattern_verify(((struct bench *)data)->memory + claim->offset, claim->size, claim->seed, "a window of puts");
    tool_check(btl_reply(message, TAG_PONG, NULL, 0, NULL, 0, 0));
}

static void get_prepare(struct lane *lane)
{
    pattern_fill(lane->destination, window_bytes(lane), UINT64_MAX);
}

static void get_step(struct lane *lane)
{
    const struct bench *bench = lane->bench;
    size_t size = lane->size, stride = slot_stride(&bench->plan, size);
    for (uint64_t left = bench->plan.window, at = 0; left; left--, at += stride) {
        if (bench->window)
            tool_check(btl_window_get(lane->context, bench->window, bench->server, lane->remote + at,
                                      lane->destination + at, size, NULL));
        else
            POST(lane, btl_get(lane->context, bench->peer, lane->destination + at, size,
                               bench->target.address + lane->remote + at, bench->target.key, 0, NULL));
    }
    flush(lane);
}

static void get_verify(struct lane *lane)
{
    pattern_verify(lane->destination, window_bytes(lane), lane->index, "a window of gets");
}

static void fadd_step(struct lane *lane)
{
    const struct bench *bench = lane->bench;
    const uint64_t one = 1;
    size_t stride = slot_stride(&bench->plan, sizeof one);
    for (uint64_t left = bench->plan.window, at = 0; left; left--, at += stride) {
        if (bench->window)
            tool_check(btl_window_atomic(lane->context, bench->window, bench->server, lane->remote, BTL_ADD, BTL_UINT64,
                                         &one, lane->destination + at, NULL));
        else
            POST(lane, btl_atomic(lane->context, bench->peer, BTL_ADD, BTL_UINT64, &one, lane->destination + at,
                                  bench->target.address + lane->remote, bench->target.key, 0, NULL));
    }
    flush(lane);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The additions of one window may land in any order. */
static void fadd_verify(struct lane *lane)
{
    uint64_t *fetched = (void *)lane->destination;
    qsort(fetched, lane->bench->plan.window, sizeof *fetched, ascending);
    for (size_t i = 0; i < lane->bench->plan.window; i++, lane->tally++)
        if (fetched[i] != lane->tally)
            tool_fail("check failed: a fetch-add gave %" PRIu64 ", not %" PRIu64, fetched[i], lane->tally);
}

const struct exercise put_exercise = {put_prepare, put_step, put_verify};
const struct exercise get_exercise = {get_prepare, get_step, get_verify};
const struct exercise fadd_exercise = {NULL, fadd_step, fadd_verify};

static void expose(struct bench *bench, size_t size)
{
    if (bench->plan.in_window) {
        struct btl_segment segment = {.size = size};
        tool_check(btl_window_create(bench->info.team, &segment, 1, &bench->window));
        bench->memory = segment.base;
    } else if (size) {
        if (!(bench->memory = aligned_alloc(4096, size)))
            tool_fail("no memory for %zu bytes; lower --size or --window", size);
        tool_check(btl_register(bench->info.module, bench->memory, size, BTL_READ | BTL_WRITE | BTL_ATOMIC_64,
                                &bench->region));
        tool_check(btl_region_key(bench->region, bench->target.key));
        bench->target.address = (uintptr_t)bench->memory;
    }
}

void memory_open(struct bench *bench)
{
    bool serves = bench->info.rank == bench->server;
    expose(bench, serves ? bench->plan.threads * bench->lane_bytes : 0);
    for (size_t i = 0; serves && i < bench->plan.threads; i++) {
        if (bench->plan.op == OP_GET)
            pattern_fill(bench->memory + i * bench->lane_bytes, bench->lane_bytes, i);
        else
            memset(bench->memory + i * bench->lane_bytes, 0, bench->lane_bytes);
    }
    tool_check(btl_set_handler(bench->info.module, TAG_VERIFY, on_verify, bench));
    if (serves)
        tool_check(btl_job_send(bench->job, bench->driver, &bench->target, sizeof bench->target));
    else if (bench->info.rank == bench->driver)
        tool_check(btl_job_receive(bench->job, &bench->server, &bench->target, &(size_t){sizeof bench->target}, -1));
}

void memory_close(struct bench *bench)
{
    if (bench->window) {
        tool_check(btl_window_destroy(bench->window));
    } else if (bench->region) {
        tool_check(btl_deregister(bench->region));
        free(bench->memory);
    }
}
