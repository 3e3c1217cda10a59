/* A store to mapped memory sends no packet, unless the owner sleeps in btl_window_wait_until. */
#include "link/local/fixture.h"
#include "support/waits.h"

enum way { BY_PUT, BY_ADD, BY_SWAP, BY_STRIDES, WAYS };

/* Makes rank 1's word one higher, and returns how many packets that took. */
static uint64_t raise_word(btl_window *window, enum way way, uint64_t value)
{
    struct btl_stride stride = {.block = 4, .count = 2, .local_stride = 4, .remote_stride = 4};
    uint64_t before = counters_of(me.module).packets_sent, one = 1;
    if (way == BY_PUT)
        MUST(btl_window_put(me.context, window, 1, 0, &value, sizeof value, NULL));
    else if (way == BY_STRIDES)
        MUST(btl_window_put_strided(me.context, window, 1, 0, &value, &stride, NULL));
    else
        MUST(btl_window_atomic(me.context, window, 1, 0, way == BY_ADD ? BTL_ADD : BTL_SWAP, BTL_UINT64,
                               way == BY_ADD ? &one : &value, NULL, NULL));
    return counters_of(me.module).packets_sent - before;
}

JOB_TEST(unit_window_wake, a_store_to_mapped_memory_wakes_only_a_sleeper, .params = "local=on spin=0")
{
    btl_window *window = new_word_window();
    btl_endpoint *owner;
    uint64_t value = 0;
    MUST(btl_job_endpoint(us.job, 1, &owner));
    MUST(btl_window_prepare(me.context, window, 1, 0, sizeof value));
    for (enum way way = 0; way < WAYS; way++) {
        value++;
        CHECK(me.rank == 1 || raise_word(window, way, value) == 0);
    }
    MUST(btl_progress(me.context));
    barrier();
    /* The sleeper also wakes by its timer, perhaps just before a store, so each way is tried until it has woken it. */
    for (enum way way = 0; way < WAYS && me.rank == 0; way++)
        do
            UNTIL(is_asleep(owner));
        while (raise_word(window, way, ++value) == 0);
    value = UINT64_MAX;
    if (me.rank == 0)
        raise_word(window, BY_PUT, value);
    else
        MUST(btl_window_wait_until(me.context, window, btl_window_pointer(me.context, window, 1, 0), BTL_UINT64, BTL_EQ,
                                   &value, -1));
    MUST(btl_window_destroy(window));
}
