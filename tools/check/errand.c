/* Calls made from inside handlers and callbacks. A request's handler sends, calls progress, and gets a token from the
 * requester's memory; the get's callback puts a copy back; and the put's callback marks the request as done. */
#include "check.h"
#include <stdlib.h>
#include <string.h>

struct errand {
    struct btl_completion record;
    btl_context *context;
    int rank, worker;
    uint64_t token;
};

static atomic_int postcards[MAX_THREADS];
static _Thread_local bool in_progress;

static struct span mailbox_field(int rank, int worker, size_t field)
{
    size_t offset = offsetof(struct arena, mailboxes) + (size_t)worker * sizeof(struct mailbox) + field;
    return (struct span){rank, REGISTERED, offset, sizeof(uint64_t)};
}

static int try_step(struct errand *errand, size_t field)
{
    struct span span = mailbox_field(errand->rank, errand->worker, field);
    btl_endpoint *peer = run.endpoints[errand->rank];
    if (field == offsetof(struct mailbox, token))
        return btl_get(errand->context, peer, &errand->token, span.size, address_of(&span), key_of(&span), 0,
                       &errand->record);
    if (field == offsetof(struct mailbox, copy))
        return btl_put(errand->context, peer, &errand->token, span.size, address_of(&span), key_of(&span), 0,
                       &errand->record);
    return btl_atomic(errand->context, peer, BTL_ADD, BTL_UINT64, &(uint64_t){1}, NULL, address_of(&span),
                      key_of(&span), 0, &errand->record);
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
static void take_step(struct errand *errand, size_t field, void (*then)(struct btl_completion *))
{
    int result = errand->record.status, rank = errand->rank;
    errand->record = (struct btl_completion){.callback = then, .data = errand};
    for (double end = now() + PATIENCE_SECONDS; result == 0 && (result = try_step(errand, field)) == -EAGAIN;) {
        nested_progress(errand->context);
        if (now() < end)
            result = 0;
    }
    VERIFY_FOR(HANDLERS, result == 0, "a put, get or atomic to rank %d inside a handler or callback gave errno %d",
               rank, -result);
}

static void after_atomic(struct btl_completion *record)
{
    VERIFY_FOR(HANDLERS, record->status == 0, "an atomic from a callback completed with errno %d", -record->status);
    free(record->data);
}

static void after_put(struct btl_completion *record)
{
    take_step(record->data, offsetof(struct mailbox, done), after_atomic);
}

static void after_get(struct btl_completion *record)
{
    take_step(record->data, offsetof(struct mailbox, copy), after_put);
}

static void on_errand(const struct btl_message *message, void *unused)
{
    (void)unused;
    VERIFY_FOR(HANDLERS, !in_progress, "a handler ran inside the progress call of another");
    struct errand *errand = allocate(1, sizeof *errand);
    *errand = (struct errand){.context = message->context, .rank = rank_of(message), .worker = worker_of(message)};

    /* One acknowledgement goes back: by a plain send if there is room for it, and otherwise as the reply. */
    unsigned tag = tag_of(POSTCARD, errand->worker);
    int result = btl_send(message->context, message->source, tag, NULL, 0, 0);
    nested_progress(message->context);
    if (result == -EAGAIN)
        result = btl_reply(message, tag, NULL, 0, NULL, 0, 0);
    VERIFY_FOR(HANDLERS, result == 0, "a send inside a handler: %s", btl_last_error());
    take_step(errand, offsetof(struct mailbox, token), after_get);
}

static void on_postcard(const struct btl_message *message, void *unused)
{
    (void)unused;
    postcards[worker_of(message)]++;
}

void exercise_errand(struct worker *worker)
{
    int rank = (int)draw_below(&worker->random, (size_t)run.info.ranks);
    struct mailbox *mailbox = &run.arenas[REGISTERED]->mailboxes[worker->index];
    begin(HANDLERS, "having a handler in rank %d send, get and put", rank);
    uint64_t errands = mailbox->done + 1;
    struct span words = mailbox_field(run.info.rank, worker->index, offsetof(struct mailbox, token));
    words.size *= 2;
    span_fill(worker, &words, draw(&worker->random));
    memcpy(worker->model + sizeof mailbox->token, worker->model, sizeof mailbox->copy);
    POST(worker->context, btl_send(worker->context, run.endpoints[rank], tag_of(ERRAND, worker->index), NULL, 0, 0));
    AWAIT(worker->context, mailbox->done == errands, "the put");
    AWAIT(worker->context, (uint64_t)postcards[worker->index] == errands, "the message");
    VERIFY(span_holds(worker, &words, worker->model), "what it put is not what it got");
}

void errands_start(void)
{
    listen_to(ERRAND, on_errand);
    listen_to(POSTCARD, on_postcard);
}
