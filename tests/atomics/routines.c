/* Routines on a peer's memory: run by the owner for a record, and by the caller where the region is mapped. */
#include "arrays.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

enum { SWAP, FAILING, MISSING, INCREMENT = BTL_ROUTINES - 1 };

/* Answers with the bytes at `place`, stores the request there, and counts its runs. */
static int swap(void *place, const struct btl_call *call, void *runs)
{
    CHECK(call->request_size <= call->size && call->answer_size <= call->size);
    if (call->answer_size)
        memcpy(call->answer, place, call->answer_size);
    if (call->request_size)
        memcpy(place, call->request, call->request_size);
    ++*(atomic_int *)runs;
    return 0;
}

/* Counts its runs at `place`, and returns the request. */
static int fail_as_asked(void *place, const struct btl_call *call, void *data)
{
    int status;
    (void)data;
    ++*(uint64_t *)place;
    memcpy(&status, call->request, sizeof status);
    return status;
}

static void swap_every_size(void)
{
    static atomic_int runs;
    size_t most = me.attributes.max_eager;
    const size_t sizes[] = {1, 0, 8, 13, most - 1, most};
    unsigned char *request = new_zeroed(most), *answer = new_zeroed(most + 1);
    MUST(btl_set_routine(me.module, SWAP, swap, &runs));
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct exposed exposed = expose_arrays(most + 3, kind);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct btl_completion done = {0};
            size_t size = sizes[i];
            fill_pattern(request, size, i);
            RETRY(try_call(&exposed, SWAP, (struct btl_call){3, size, request, size, NULL, 0}, 0, NULL));
            memset(request, 0, size);
            memset(answer, 0, most);
            RETRY(try_call(&exposed, SWAP, (struct btl_call){3, size, request, size, answer, size}, 0, &done));
            MUST(btl_wait(me.context, &done, -1));
            CHECK_PATTERN(answer, size, i);
            CHECK(all_zero(answer + size, most + 1 - size));
        }
        withdraw(&exposed);
    }
    CHECK_EQ(runs, 2 * COUNT_OF(sizes) * REGION_KINDS);
    free(request);
    free(answer);
}

Test(routines, take_a_request_and_give_an_answer)
{
    RUN_RANKS(swap_every_size, .ranks = 2);
    RUN_RANKS(swap_every_size, .params = "max_eager=256");
}

RANKS_TEST(routines, run_at_the_caller_only_on_mapped_memory, .ranks = 2)
{
    static atomic_int runs;
    MUST(btl_set_routine(me.module, SWAP, swap, &runs));
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        struct exposed exposed = expose_arrays(8, kind);
        bool is_mapped = kind == ALLOCATED && link_is("local");
        if (me.rank == 0)
            RETRY(try_call(&exposed, SWAP, (struct btl_call){0}, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        barrier();
        CHECK_EQ(atomic_exchange(&runs, 0), me.rank == (is_mapped ? 0 : 1));
        withdraw(&exposed);
    }
}

/* Returns the call's error, from wherever it comes. */
static int call_and_wait(const struct exposed *exposed, unsigned routine, int request, unsigned way)
{
    struct btl_completion done = {0};
    uint64_t answer;
    struct btl_call call = {0, 8, &request, sizeof request, &answer, way & 1 ? sizeof answer : 0};
    int status;
    UNTIL((status = try_call(exposed, routine, call, 0, way & 2 ? &done : NULL)) != -EAGAIN);
    if (status == 0)
        status = way & 2 ? btl_wait(me.context, &done, -1) : btl_flush(me.context, me.next);
    return status;
}

/* The library's queue gives -EINPROGRESS and -EINTR a meaning of its own. The fence has a mapped call wait there. */
RANKS_TEST(routines, that_fail_run_once_and_tell_the_caller, .ranks = 2)
{
    static const int statuses[][2] = {
        {-EDOM, -EDOM}, {-EINPROGRESS, -EINPROGRESS}, {-EINTR, -EINTR}, {-EAGAIN, -EPROTO}, {1, 0}};
    struct exposed by_record = expose_arrays(8, REVOCABLE);
    MUST(btl_set_routine(me.module, FAILING, fail_as_asked, NULL));
    for (enum region_kind kind = REGISTERED; kind <= ALLOCATED; kind++) {
        struct exposed exposed = expose_arrays(8, kind);
        for (unsigned way = 0; way < 8; way++) {
            for (size_t i = 0; i < COUNT_OF(statuses); i++) {
                if (way & 4) {
                    RETRY(try_update(&by_record, BTL_OR, BTL_INT8, (struct btl_update){"", NULL, 0, 1}, 0, NULL));
                    RETRY(btl_fence(me.context, me.next));
                }
                CHECK_EQ(call_and_wait(&exposed, FAILING, statuses[i][0], way), statuses[i][1]);
                MUST(btl_flush(me.context, me.next));
            }
            REFUSED(call_and_wait(&exposed, MISSING, 0, way), -ENOSYS, "no routine");
            MUST(btl_flush(me.context, me.next));
        }
        barrier();
        CHECK_WORDS(exposed.memory, 1, 8 * COUNT_OF(statuses));
        withdraw(&exposed);
    }
    withdraw(&by_record);
}

/* The peer is silent while they are posted, so the calls wait in the queue, and their request is gone by then. */
RANKS_TEST(routines, and_atomics_keep_their_place_behind_a_long_accumulate, .silent = RANK_BIT(1),
           .params = NO_LEASES " max_eager=1k")
{
    enum { WORDS = 32 << 10, LAST = (WORDS - 1) * 8 };
    static atomic_int runs;
    struct exposed exposed = expose_arrays(WORDS * 8, REGISTERED);
    uint64_t *fives = new_words(WORDS, 5), request = 20, found[3] = {0};
    MUST(btl_set_routine(me.module, SWAP, swap, &runs));
    MUST(btl_set_routine(me.module, INCREMENT, increment_words, NULL));
    warm_up();
    quiet_barrier();
    if (me.rank == 0) {
        MUST(try_update(&exposed, BTL_ADD, BTL_INT64, (struct btl_update){fives, NULL, 0, WORDS * 8}, 0, NULL));
        MUST(try_call(&exposed, SWAP, (struct btl_call){LAST, 8, &request, 8, &found[0], 8}, 0, NULL));
        request = 0;
        CHECK_EQ(try_call(&exposed, INCREMENT, (struct btl_call){LAST, .size = 8}, BTL_NOW, NULL), -EAGAIN);
        MUST(try_call(&exposed, INCREMENT, (struct btl_call){LAST, .size = 8}, BTL_COPIED, NULL));
        MUST(btl_atomic(me.context, me.next, BTL_ADD, BTL_INT64, fives, &found[1], exposed.next->address + LAST,
                        exposed.next->key, 0, NULL));
        MUST(try_update(&exposed, BTL_ADD, BTL_INT64, (struct btl_update){NULL, &found[2], LAST, 8}, 0, NULL));
    }
    quiet_barrier();
    MUST(btl_flush(me.context, NULL));
    CHECK(me.rank == 1 || (found[0] == 5 && found[1] == 21 && found[2] == 26));
    withdraw(&exposed);
    free(fives);
}

RANKS_TEST(routines, refuse_bad_arguments, .ranks = 2)
{
    struct exposed exposed = expose_arrays(8, ALLOCATED);
    const void *key = exposed.next->key;
    size_t too_much = me.attributes.max_eager + 1;
    void *buffer = new_zeroed(too_much);
    struct btl_call call = {exposed.next->address, .size = 8};
    REFUSED(btl_set_routine(NULL, 0, increment_words, NULL), -EINVAL, "module");
    REFUSED(btl_set_routine(me.module, 0, NULL, NULL), -EINVAL, "routine");
    REFUSED(btl_set_routine(me.module, BTL_ROUTINES, increment_words, NULL), -EINVAL, "number");
    MUST(btl_set_routine(me.module, 0, increment_words, NULL));
    REFUSED(btl_set_routine(me.module, 0, fail_as_asked, NULL), -EEXIST, "already");

    REFUSED(btl_invoke(NULL, me.next, 0, &call, key, 0, NULL), -EINVAL, "context");
    REFUSED(btl_invoke(me.context, NULL, 0, &call, key, 0, NULL), -EINVAL, "endpoint");
    REFUSED(btl_invoke(me.context, me.next, 0, NULL, key, 0, NULL), -EINVAL, "call");
    REFUSED(btl_invoke(me.context, me.next, 0, &call, NULL, 0, NULL), -EINVAL, "key");
    REFUSED(btl_invoke(me.context, me.next, BTL_ROUTINES, &call, key, 0, NULL), -EINVAL, "routine");
    REFUSED(btl_invoke(me.context, me.next, 0, &call, key, BTL_NOW | BTL_QUEUE, NULL), -EINVAL, "flags");
    REFUSED(try_call(&exposed, 0, (struct btl_call){0, 8, .request_size = 1}, 0, NULL), -EINVAL, "request");
    REFUSED(try_call(&exposed, 0, (struct btl_call){0, 8, .answer_size = 8}, 0, NULL), -EINVAL, "answer");
    REFUSED(try_call(&exposed, 0, (struct btl_call){0, 8, buffer, .request_size = too_much}, 0, NULL), -EMSGSIZE,
            "max_eager");
    REFUSED(try_call(&exposed, 0, (struct btl_call){0, 8, NULL, 0, buffer, too_much}, 0, NULL), -EMSGSIZE, "max_eager");
    CHECK_EQ(try_call(&exposed, 0, (struct btl_call){1, .size = 8}, 0, NULL), -ERANGE);
    barrier();
    RETRY(btl_invoke(me.context, me.next, 0, &call, key, BTL_NOW, NULL));
    MUST(btl_flush(me.context, NULL));
    barrier();
    CHECK_WORDS(exposed.memory, 1, 1);
    withdraw(&exposed);
    free(buffer);
}
