/* Calls made from inside handlers and callbacks. A request's handler sends, calls progress, and gets a token from the
 * requester's memory; the get's callback puts a copy back; and the put's callback marks the request as done. */
#include "check.h"
#include <stdlib.h>
#include <string.h>

struct request {
    struct btl_completion completion;
    btl_context *context;
    int rank, worker;
    uint64_t token;
};

static atomic_int acks[MAX_THREADS];
static _Thread_local bool in_progress;

static struct span request_slot_field(int rank, int worker, size_t field)
{
    size_t offset = offsetof(struct arena, request_slots) + (size_t)worker * sizeof(struct request_slot) + field;
    return (struct span){rank, REGISTERED, offset, sizeof(uint64_t)};
}

static int try_step(struct request *request, size_t field)
{
    struct span span = request_slot_field(request->rank, request->worker, field);
    btl_endpoint *peer = run.endpoints[request->rank];
    if (field == offsetof(struct request_slot, token))
        return btl_get(request->context, peer, &request->token, span.size, address_of(&span), key_of(&span), 0,
                       &request->completion);
    if (field == offsetof(struct request_slot, copy))
        return btl_put(request->context, peer, &request->token, span.size, address_of(&span), key_of(&span), 0,
                       &request->completion);
    return btl_atomic(request->context, peer, BTL_ADD, BTL_UINT64, &(uint64_t){1}, NULL, address_of(&span),
                      key_of(&span), 0, &request->completion);
}

static void nested_progress(btl_context *context)
{
    bool before = in_progress;
    in_progress = true;
    int result = btl_progress(context);
    in_progress = before;
    VERIFY_FOR(HANDLERS, result >= 0, "progress inside a handler or callback: %s", btl_last_error());
}

/* Posts the request's next operation, and retries while it is refused. One-sided operations need no handler at either
 * end, so nested progress must be enough to make room for them. */
static void take_step(struct request *request, size_t field, void (*then)(struct btl_completion *))
{
    int result = request->completion.status, rank = request->rank;
    request->completion = (struct btl_completion){.callback = then, .data = request};
    for (double end = now() + PATIENCE_SECONDS; result == 0 && (result = try_step(request, field)) == -EAGAIN;) {
        nested_progress(request->context);
        if (now() < end)
            result = 0;
    }
    VERIFY_FOR(HANDLERS, result == 0, "a put, get or atomic to rank %d inside a handler or callback gave errno %d",
               rank, -result);
}

static void after_atomic(struct btl_completion *completion)
{
    VERIFY_FOR(HANDLERS, completion->status == 0, "an atomic from a callback completed with errno %d",
               -completion->status);
    free(completion->data);
}

static void after_put(struct btl_completion *completion)
{
    take_step(completion->data, offsetof(struct request_slot, done), after_atomic);
}

static void after_get(struct btl_completion *completion)
{
    take_step(completion->data, offsetof(struct request_slot, copy), after_put);
}

static void on_request(const struct btl_message *message, void *unused)
{
    (void)unused;
    VERIFY_FOR(HANDLERS, !in_progress, "a handler ran inside the progress call of another");
    struct request *request = allocate(1, sizeof *request);
    *request = (struct request){.context = message->context, .rank = rank_of(message), .worker = worker_of(message)};

    /* One acknowledgement goes back: by a plain send if there is room for it, and otherwise as the reply. */
    unsigned tag = tag_of(REQUEST_ACK, request->worker);
    int result = btl_send(message->context, message->source, tag, NULL, 0, 0);
    nested_progress(message->context);
    if (result == -EAGAIN)
        result = btl_reply(message, tag, NULL, 0, NULL, 0, 0);
    VERIFY_FOR(HANDLERS, result == 0, "a send inside a handler: %s", btl_last_error());
    take_step(request, offsetof(struct request_slot, token), after_get);
}

static void on_ack(const struct btl_message *message, void *unused)
{
    (void)unused;
    acks[worker_of(message)]++;
}

void exercise_handlers(struct worker *worker)
{
    int rank = (int)draw_below(&worker->random, (size_t)run.info.ranks);
    struct request_slot *slot = &run.arenas[REGISTERED]->request_slots[worker->index];
    begin(HANDLERS, "having a handler in rank %d send, get and put", rank);
    uint64_t requests = slot->done + 1;
    struct span words = request_slot_field(run.info.rank, worker->index, offsetof(struct request_slot, token));
    words.size *= 2;
    span_fill(worker, &words, draw(&worker->random));
    memcpy(worker->model + sizeof slot->token, worker->model, sizeof slot->copy);
    POST(worker->context, btl_send(worker->context, run.endpoints[rank], tag_of(REQUEST, worker->index), NULL, 0, 0));
    AWAIT(worker->context, slot->done == requests, "the put");
    AWAIT(worker->context, (uint64_t)acks[worker->index] == requests, "the message");
    VERIFY(span_holds(worker, &words, worker->model), "what it put is not what it got");
}

void handlers_start(void)
{
    listen_to(REQUEST, on_request);
    listen_to(REQUEST_ACK, on_ack);
}
