/* Calls of the program's routines on a peer's memory. */
#include "atomics/accumulate.h"
#include <stdlib.h>

struct queued_call {
    struct operation operation;
    struct btl_call call; /* with its own copy of the request */
    struct key key;
    unsigned number, flags;
};

_Static_assert(sizeof(struct queued_call) <= OPERATION_SIZE, "it must fit the pool");

/* Returns the routine's result, or -ENOSYS if there is none. */
static int run(struct shared_state *shared, struct btl_latch *latch, unsigned number, void *place,
               const struct btl_call *call)
{
    btl_routine routine = number < BTL_ROUTINES ? load_acquire(&shared->routines[number].function) : NULL;
    if (unlikely(!routine))
        return -ENOSYS;
    latch_take(latch);
    int status = routine(place, call, shared->routines[number].data);
    latch_leave(latch);
    return status < 0 ? status_from_wire(status) : 0;
}

static int start_mapped(struct channel *channel, unsigned number, const struct btl_call *call, const struct key *key,
                        struct btl_completion *completion)
{
    struct worker *worker = channel->worker;
    char *place;
    int status = mapped_place(channel, key, call->address, &place);
    if (status < 0)
        return status;
    status = run(worker->shared, mapped_latch(channel), number, place, call);
    worker_note_store(worker);
    mapped_wake(channel, key);
    if (unlikely(status < 0))
        return operation_explain_fault(channel, status);
    completion_pass(worker, completion);
    return 0;
}

static int start_record(struct channel *channel, unsigned number, const struct btl_call *call, const struct key *key,
                        unsigned flags, struct report_to report)
{
    struct call_head head = {{key->grant.id, call->address}, call->size, call->answer_size};
    struct record record = {RECORD_CALL, (uint8_t)number, 0, sizeof head, (uint16_t)call->request_size};
    if ((flags & BTL_COPIED) && !call->answer_size)
        report.completion = NULL;
    return rma_post_record(channel, RECORD_PARTS(record, &head, call->request), flags_for_writing(flags), report,
                           call->answer_size ? call->answer : NULL, call->answer_size);
}

static int start_queued(struct operation *operation)
{
    const struct queued_call *queued = (struct queued_call *)operation;
    struct channel *channel = operation->channel;
    if (!can_map(channel, &queued->key))
        return start_record(channel, queued->number, &queued->call, &queued->key,
                            queued->flags | POST_QUIETLY | POST_LATER, (struct report_to){.parent = operation});
    if (!method_may_start(channel, METHOD_MAPPED))
        return START_BLOCKED;
    /* The routine's error is not returned, because the queue would take some errnos as a wish to start again. */
    int status = start_mapped(channel, queued->number, &queued->call, &queued->key, NULL);
    if (status < 0)
        operation_fail(operation, status);
    return 0;
}

static void release_queued(struct operation *operation)
{
    free((void *)((struct queued_call *)operation)->call.request);
}

static const struct operation_kind queued_operation = {"call", .start = start_queued, .release = release_queued};

static int post(struct channel *channel, unsigned number, const struct btl_call *call, const struct key *key,
                unsigned flags, struct btl_completion *completion)
{
    struct report_to report = {completion, NULL};
    struct operation *deferred;
    if (likely(!operations_of(channel)->queue.first)) {
        if (!can_map(channel, key))
            return start_record(channel, number, call, key, flags, report);
        if (method_may_start(channel, METHOD_MAPPED))
            return start_mapped(channel, number, call, key, flags & BTL_COPIED ? NULL : completion);
    }
    int status = operation_defer(channel, START_BLOCKED, &queued_operation, flags, report, &deferred);
    if (!deferred)
        return status;
    struct queued_call *queued = (struct queued_call *)deferred;
    void *request = malloc(call->request_size + 1);
    queued->call = *call;
    queued->call.request = request;
    if (!request)
        return operation_cancel(deferred, fail_memory());
    copy_bytes(request, call->request, call->request_size);
    queued->key = *key;
    queued->number = number;
    queued->flags = flags & BTL_LOCAL;
    operation_enqueue(deferred);
    return 0;
}

int btl_invoke(btl_context *context, btl_endpoint *endpoint, unsigned routine, const struct btl_call *call,
               const void *key, unsigned flags, struct btl_completion *completion)
{
    REQUIRE_GIVEN(call);
    REQUIRE_GIVEN(key);
    REQUIRE(routine < BTL_ROUTINES, "routine is not below 16");
    REQUIRE(call->request || !call->request_size, "request is NULL");
    REQUIRE(call->answer || !call->answer_size, "answer is NULL");
    struct channel *channel;
    int status = check_data_call(context, endpoint, flags & ~(unsigned)WRITE_FLAGS);
    if (status < 0 || (status = key_check(key, endpoint->owner, BTL_ACCUMULATE, call->address, call->size)) < 0)
        return set_error(status);
    if (max_u64(call->request_size, call->answer_size) > context->worker.shared->max_eager)
        return set_error(fail(-EMSGSIZE, "the request or the answer is larger than max_eager"));
    enum hold hold = context_begin_call(context, flags);
    if ((status = channel_home(&context->worker, endpoint, &channel)) == 0 &&
        (status = post(channel, routine, call, key, flags_widen_copied(flags), completion)) == 0)
        worker_count(&context->worker, COUNT_atomics, 1);
    return set_error(context_end_call(context, hold, flags, status));
}

/* The answer starts as zeros, so that a routine which leaves some of it unwritten gives nothing else away. */
static int serve(struct channel *channel, struct record record, struct call_head head, const char *request)
{
    struct shared_state *shared = channel->worker->shared;
    struct fragment *room = head.answer_size ? fragment_take(&channel->worker->transmit.fragments) : NULL;
    if (head.answer_size && !room)
        return -ENOMEM;
    struct btl_call call = {head.target.address,
                            head.size,
                            request,
                            record.body,
                            room ? memset(fragment_records(room), 0, head.answer_size) : NULL,
                            head.answer_size};
    registry_begin_reading(&shared->registry);
    int status = registry_admit(&shared->registry, head.target.region, BTL_ACCUMULATE, call.address, call.size);
    if (likely(status == 0))
        status = run(shared, shared->registry.latch, record.tag, (void *)(uintptr_t)call.address, &call);
    registry_end(&shared->registry);
    if (room && status == 0)
        channel_answer(channel, record.operation, call.answer, call.answer_size);
    if (room)
        fragment_release(room);
    return status;
}

const char *routine_read(struct channel *channel, enum lane lane, const char *at, const char *end)
{
    struct record record;
    struct call_head head;
    const char *next = record_take(at, end, &record);
    if (unlikely(!next || record.head != sizeof head))
        return NULL;
    memcpy(&head, record_head(at), sizeof head);
    if (unlikely(head.answer_size > channel->worker->shared->max_eager))
        return NULL;
    if (channel_is_congested(channel, lane))
        return at;
    int status = serve(channel, record, head, record_body(at, record));
    if (unlikely(status < 0) && head.answer_size)
        channel_decline(channel, record.operation, status);
    else if (unlikely(status < 0))
        channel_fault(channel, lane, record.operation, status);
    worker_add_events(channel->worker, 1);
    return next;
}
