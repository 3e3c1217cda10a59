/* Streams of messages and of replies. The Nth message of a stream has a shape that its receiver can work out, so one
 * that is lost, repeated, overtaken or changed does not fit. */
#include "check.h"
#include <stdlib.h>
#include <string.h>

enum { LONGEST_BURST = 48, MAX_HEADER = 1024 };
enum call { SEND, SENDV, SEND_ANY, FRAGMENT, CALLS };

static const char *const call_names[] = {"btl_send", "btl_sendv", "btl_send_any", "btl_fragment_send", "btl_reply"};

struct shape {
    int from, to;
    unsigned long long number;
    enum call call; /* CALLS in a reply */
    enum topic topic;
    size_t header_size, size;
    bool wants_reply;
    uint64_t seed; /* of the payload; the header's is one more */
};

/* A send or fetch in flight: its bytes, and what is needed to check them when it completes. */
struct in_flight {
    struct btl_completion completion;
    struct shape shape;
    int worker; /* the worker that sent it, or -1 for a fetch */
    unsigned char bytes[];
};

/* Both directions between this rank and one other, for one worker's number. */
static struct stream {
    uint64_t sent, replies_due, replies_sent;
    _Atomic uint64_t received, replies_received;
} * streams;

static atomic_int sends_pending[MAX_THREADS], fetches_pending;

static struct shape shape_of(int from, int worker, int to, uint64_t number, bool reply)
{
    uint64_t random = mix(mix(mix(run.seed, stream_of(from, worker)), 2 * (uint64_t)to + reply), number);
    size_t max_header = run.attributes.max_header < MAX_HEADER ? run.attributes.max_header : MAX_HEADER;
    struct shape shape = {.from = from, .to = to, .number = number};
    shape.call = reply ? CALLS : (enum call)draw_below(&random, CALLS);
    shape.topic = reply ? ECHO : draw_below(&random, 2) ? PLAIN : ANNOUNCED;
    shape.header_size = shape.call == SEND || shape.call == FRAGMENT ? 0 : draw_below(&random, max_header + 1);
    shape.size = draw_size(&random, shape.call == SEND_ANY ? run.slice_size : run.attributes.max_eager);
    shape.wants_reply = !reply && draw_below(&random, 4) == 0;
    shape.seed = draw(&random);
    return shape;
}

static _Noreturn void fail_shape(enum promise promise, const struct shape *shape, const char *part, size_t at)
{
    fail_for(promise, "%s number %llu from rank %d to rank %d, of %zu + %zu bytes: %s %zu", call_names[shape->call],
             shape->number, shape->from, shape->to, shape->header_size, shape->size, part, at);
}

static void verify_payload(const struct shape *shape, const void *data, size_t size)
{
    size_t at = first_wrong(data, size, shape->seed);
    if (at < size)
        fail_shape(ORDER, shape, "the payload is wrong at byte", at);
    count_check(ORDER);
}

static void verify_arrival(const struct shape *shape, const struct btl_message *message)
{
    if (message->size != shape->size)
        fail_shape(ORDER, shape, "in its place came one with a payload of", message->size);
    if (message->header_size != shape->header_size)
        fail_shape(ORDER, shape, "in its place came one with a header of", message->header_size);
    if (message->tag / MAX_THREADS != shape->topic)
        fail_shape(ORDER, shape, "in its place came one with tag", message->tag);
    size_t at = first_wrong(message->header, message->header_size, shape->seed + 1);
    if (at < message->header_size)
        fail_shape(ORDER, shape, "the header is wrong at byte", at);
    if ((uintptr_t)message->data % 8 != 0)
        fail_shape(ORDER, shape, "the payload is misaligned by", (uintptr_t)message->data % 8);
    if (!message->payload)
        verify_payload(shape, message->data, message->size);
}

static void on_in_flight_done(struct btl_completion *completion)
{
    struct in_flight *in_flight = completion->data;
    if (completion->status != 0)
        fail_shape(DELIVERY, &in_flight->shape, "it completed with errno", (size_t)-completion->status);
    count_check(DELIVERY);
    if (in_flight->worker < 0)
        verify_payload(&in_flight->shape, in_flight->bytes, in_flight->shape.size);
    /* If the library still reads these bytes, the receiver will notice. */
    explicit_bzero(in_flight->bytes, in_flight->shape.size);
    --*(in_flight->worker < 0 ? &fetches_pending : &sends_pending[in_flight->worker]);
    free(in_flight);
}

static struct in_flight *in_flight_new(const struct shape *shape, int worker)
{
    struct in_flight *in_flight = allocate(1, sizeof *in_flight + shape->size);
    *in_flight = (struct in_flight){{.callback = on_in_flight_done, .data = in_flight}, *shape, worker};
    ++*(worker < 0 ? &fetches_pending : &sends_pending[worker]);
    return in_flight;
}

static void reply(const struct btl_message *request, int rank)
{
    struct stream *stream = &streams[stream_of(rank, worker_of(request))];
    struct shape shape = shape_of(run.info.rank, worker_of(request), rank, stream->replies_sent++, true);
    unsigned char header[MAX_HEADER], *data = allocate(1, shape.size);
    fill(header, shape.header_size, shape.seed + 1);
    fill(data, shape.size, shape.seed);
    int result = btl_reply(request, tag_of(ECHO, worker_of(request)), header, shape.header_size, data, shape.size, 0);
    VERIFY_FOR(HANDLERS, result == 0, "a reply to rank %d was refused: %s", rank, btl_last_error());
    free(data);
}

static void on_message(const struct btl_message *message, void *unused)
{
    (void)unused;
    int rank = rank_of(message), worker = worker_of(message);
    struct stream *stream = &streams[stream_of(rank, worker)];
    struct shape shape = shape_of(rank, worker, run.info.rank, stream->received, false);
    verify_arrival(&shape, message);
    if (shape.wants_reply)
        reply(message, rank);
    if (message->payload) {
        struct in_flight *in_flight = in_flight_new(&shape, -1);
        must(btl_fetch(message->payload, in_flight->bytes, shape.size, &in_flight->completion));
    }
    stream->received++;
}

static void on_reply(const struct btl_message *message, void *unused)
{
    (void)unused;
    int rank = rank_of(message), worker = worker_of(message);
    struct stream *stream = &streams[stream_of(rank, worker)];
    struct shape shape = shape_of(rank, worker, run.info.rank, stream->replies_received, true);
    verify_arrival(&shape, message);
    stream->replies_received++;
}

/* Makes one attempt to send. Only the calls that take a completion use `in_flight`. */
static int try_send(struct worker *worker, const struct shape *shape, const void *header, struct in_flight *in_flight,
                    unsigned flags)
{
    btl_context *context = worker->context;
    btl_endpoint *peer = run.endpoints[shape->to];
    unsigned tag = tag_of(shape->topic, worker->index);
    if (shape->call == SEND)
        return btl_send(context, peer, tag, worker->buffer, shape->size, flags);
    if (shape->call == SEND_ANY)
        return btl_send_any(context, peer, tag, header, shape->header_size, in_flight->bytes, shape->size, flags,
                            &in_flight->completion);
    if (shape->call == SENDV) {
        size_t cut = shape->seed % (shape->size + 1);
        struct iovec pieces[] = {{worker->buffer, cut}, {worker->buffer + cut, shape->size - cut}};
        return btl_sendv(context, peer, tag, header, shape->header_size, pieces, 2, flags, &in_flight->completion);
    }
    struct btl_fragment *fragment;
    int result = btl_fragment_alloc(context, &fragment);
    if (result < 0)
        return result;
    memcpy(fragment->data, worker->buffer, shape->size);
    result = btl_fragment_send(context, peer, tag, fragment, shape->size, flags, &in_flight->completion);
    must(btl_fragment_free(fragment));
    return result;
}

static void send_next(struct worker *worker, int rank)
{
    struct stream *stream = &streams[stream_of(rank, worker->index)];
    struct shape shape = shape_of(run.info.rank, worker->index, rank, stream->sent++, false);
    begin(ORDER, "%s number %llu to rank %d, of %zu + %zu bytes", call_names[shape.call], shape.number, rank,
          shape.header_size, shape.size);
    unsigned char header[MAX_HEADER];
    struct in_flight *in_flight = shape.call == SEND ? NULL : in_flight_new(&shape, worker->index);
    fill(header, shape.header_size, shape.seed + 1);
    fill(shape.call == SEND_ANY ? in_flight->bytes : worker->buffer, shape.size, shape.seed);
    stream->replies_due += shape.wants_reply;

    unsigned flags = draw_below(&worker->random, 4) == 0 ? BTL_LOCAL : 0;
    int result =
        draw_below(&worker->random, 8) == 0 ? try_send(worker, &shape, header, in_flight, flags | BTL_NOW) : -EAGAIN;
    if (result == -EAGAIN)
        POST(worker->context, try_send(worker, &shape, header, in_flight, flags));
    else
        must(result);
}

/* Sends a burst of messages and leaves it in flight, so that it overlaps whatever the worker does next. */
void exercise_messages(struct worker *worker)
{
    int rank = (int)draw_below(&worker->random, (size_t)run.info.ranks);
    for (size_t left = 1 + draw_below(&worker->random, LONGEST_BURST); left > 0; left--)
        send_next(worker, rank);
}

void messages_flush(struct worker *worker)
{
    begin(DELIVERY, "flushing all messages");
    must(btl_flush(worker->context, NULL));
    AWAIT(worker->context, sends_pending[worker->index] == 0, "the callbacks of flushed sends");
    for (int rank = 0; rank < run.info.ranks; rank++) {
        struct stream *stream = &streams[stream_of(rank, worker->index)];
        begin(HANDLERS, "collecting %llu replies from rank %d", (unsigned long long)stream->replies_due, rank);
        AWAIT(worker->context, stream->replies_received == stream->replies_due, "the last of them");
    }
}

/* Each rank learns how many messages it should have had from each stream. */
void messages_audit(struct worker *worker)
{
    uint64_t *counts = allocate(stream_count(), sizeof *counts);
    for (size_t i = 0; i < stream_count(); i++)
        counts[i] = streams[i].sent;
    trade(counts, (size_t)run.threads * sizeof *counts);

    for (size_t i = 0; i < stream_count(); i++) {
        begin(DELIVERY, "counting %llu messages from rank %zu", (unsigned long long)counts[i], i / (size_t)run.threads);
        AWAIT(worker->context, streams[i].received >= counts[i] && fetches_pending == 0, "the last of them");
        VERIFY(streams[i].received == counts[i], "%llu came", (unsigned long long)streams[i].received);
    }
    free(counts);
}

void messages_start(void)
{
    streams = allocate(stream_count(), sizeof *streams);
    listen_to(PLAIN, on_message);
    listen_to(ANNOUNCED, on_message);
    listen_to(ECHO, on_reply);
}
