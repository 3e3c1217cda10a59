/* Waiting on a window, ordering its operations, and reaching its memory directly. */
#include "atomics/atomics.h"
#include "base/host.h"
#include "window/window.h"
#include <sys/mman.h>

struct test {
    struct any_rank_wait any;
    const struct btl_window *window;
    int (*holds)(void *data);
    void *data;
};

static int check_test(struct btl_context *context, struct wait *wait)
{
    struct test *test = wait->data;
    for (size_t i = 0; unlikely(wait->is_drowsy) && i < test->window->count; i++)
        region_watch(test->window->segments[i].region);
    return test->holds(test->data) ? 1 : job_check_any_rank(context, wait, &test->any);
}

static int wait_for(struct btl_context *context, struct btl_window *window, int (*holds)(void *data), void *data,
                    int timeout_ms)
{
    struct test test = {{window->team, &window->told_failure, .fails_with_team = true}, window, holds, data};
    /* A store through a direct pointer, or a NIC's write, wakes no sleeper, so the wait keeps checking its word. */
    return context_wait(context, &(struct wait){.check = check_test,
                                                .deadline = deadline_after_ms(timeout_ms),
                                                .longest_sleep = CHORE_PERIOD,
                                                .data = &test});
}

int btl_window_wait_for(btl_context *context, btl_window *window, int (*holds)(void *data), void *data, int timeout_ms)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(window);
    REQUIRE_GIVEN(holds);
    return set_error(wait_for(context, window, holds, data, timeout_ms));
}

struct condition {
    const void *word;
    enum btl_type type;
    enum btl_condition relation;
    uint64_t value;
};

/* Maps any of the four types to unsigned numbers of the same order. */
static uint64_t ordered(uint64_t bits, enum btl_type type)
{
    return type == BTL_INT32 ? bits ^ UINT64_C(1) << 31 : type == BTL_INT64 ? bits ^ UINT64_C(1) << 63 : bits;
}

static int condition_holds(void *data)
{
    const struct condition *condition = data;
    uint64_t bits = type_is_wide(condition->type) ? load_acquire((const _Atomic uint64_t *)condition->word)
                                                  : load_acquire((const _Atomic uint32_t *)condition->word);
    uint64_t word = ordered(bits, condition->type), value = condition->value;
    const bool holds[] = {[BTL_EQ] = word == value,
                          [BTL_NE] = word != value,
                          [BTL_LT] = word<value, [BTL_LE] = word <= value, [BTL_GT] = word> value,
                          [BTL_GE] = word >= value};
    return holds[condition->relation];
}

int btl_window_wait_until(btl_context *context, btl_window *window, const void *word, enum btl_type type,
                          enum btl_condition condition, const void *value, int timeout_ms)
{
    REQUIRE_GIVEN(window);
    REQUIRE_GIVEN(word);
    REQUIRE_GIVEN(value);
    REQUIRE(type >= BTL_INT32 && type <= BTL_UINT64, "type is not an integer of 32 or 64 bits");
    REQUIRE((unsigned)condition <= BTL_GE, "condition is not in enum btl_condition");
    REQUIRE((uintptr_t)word % atomic_size(type) == 0, "the word is misaligned");
    struct spot spot;
    int status = window_locate(context, window, window->team->rank, BTL_AT(word), atomic_size(type), &spot);
    struct condition until = {word, type, condition, ordered(atomic_operand(value, type), type)};
    return set_error(status < 0 ? status : wait_for(context, window, condition_holds, &until, timeout_ms));
}

int btl_window_fence(btl_context *context, btl_window *window, int rank)
{
    REQUIRE_GIVEN(context);
    REQUIRE_GIVEN(window);
    struct worker *worker = &context->worker;
    struct btl_endpoint *endpoint;
    int status = 0;
    if (rank != BTL_ANY_RANK)
        return set_error((status = window_endpoint(window, rank, &endpoint)) < 0 ? status
                                                                                 : btl_fence(context, endpoint));
    /* A channel that has been flushed has nothing in flight to order. */
    enum hold hold = lock_take(&context->lock);
    worker_fence_stores(worker);
    for (struct channel *channel = worker->lists.unflushed; channel && status == 0;
         channel = channel->lists.next_unflushed)
        status = channel_has_failed(channel) ? 0 : rdma_fence(channel);
    lock_leave(&context->lock, hold);
    return set_error(status);
}

static NOINLINE int quiet_slowly(btl_context *context, btl_window *window, int rank)
{
    struct btl_endpoint *endpoint = NULL;
    int status = context && window ? 0 : fail(-EINVAL, "%s is NULL", context ? "window" : "context");
    if (status == 0 && (rank == BTL_ANY_RANK || (status = window_endpoint(window, rank, &endpoint)) == 0))
        status = context_flush(context, endpoint, NEVER);
    return set_error_in("btl_window_quiet", status);
}

int btl_window_quiet(btl_context *context, btl_window *window, int rank)
{
    struct btl_endpoint *endpoint =
        window && (unsigned)rank < window->ranks ? load_acquire(&window->endpoints[rank]) : NULL;
    bool known = context && window && (endpoint || rank == BTL_ANY_RANK);
    return known && context_flush_at_once(context, endpoint) ? 0 : quiet_slowly(context, window, rank);
}

static void *pointer_to(struct btl_context *context, const struct btl_window *window, int rank, const struct spot *spot)
{
    if (rank == window->team->rank)
        return (void *)(uintptr_t)spot->address;
    return btl_direct_pointer(context, spot->endpoint, spot->address, spot->key);
}

void *btl_window_pointer(btl_context *context, btl_window *window, int rank, uint64_t place)
{
    struct spot spot;
    void *pointer =
        window_locate(context, window, rank, place, 1, &spot) < 0 ? NULL : pointer_to(context, window, rank, &spot);
    if (!pointer)
        error_name(__func__, -ENOENT);
    return pointer;
}

int btl_window_prepare(btl_context *context, btl_window *window, int rank, uint64_t place, size_t size)
{
    struct spot spot;
    struct channel *channel;
    int status = window_locate(context, window, rank, place, size, &spot);
    if (status < 0)
        return set_error(status);
    enum hold hold = lock_take(&context->lock);
    status = channel_home(&context->worker, spot.endpoint, &channel);
    lock_leave(&context->lock, hold);
    char *start = status < 0 ? NULL : pointer_to(context, window, rank, &spot);
    size_t lead = (uintptr_t)start % host_page_size();
    /* This is only a hint, so its failure is ignored. Kernels before 5.14 refuse it. */
    if (start && size)
        madvise(start - lead, size + lead, MADV_POPULATE_WRITE);
    return set_error(status);
}
