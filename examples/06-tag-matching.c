/* Sends and receives that match by rank and tag, as MPI's do, on top of active messages.
 *
 * A message that arrives before its receive waits in a queue. A small one is copied there. A large one stays at its
 * sender until the receive says where it should land, so it is never copied.
 *
 * Run it alone or under a launcher: each rank sends to the next one in a ring. */
#include <btl/btl.h>
#include <btl/job.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MATCHED_MESSAGE = 1, ANY = -1 };

struct envelope {
    int rank, tag;
};

/* A send or a receive. It stays in place until `finish` has returned. */
struct request {
    struct btl_completion completion;
    struct envelope envelope; /* what a receive asks for, and then what it matched */
    void *buffer;
    size_t room;
    size_t size; /* the message's full size; bytes beyond `room` are cut off */
    struct request *next;
};

/* A message on its way to a receive. It has either `data` or `payload`. */
struct arrival {
    struct envelope envelope;
    size_t size;
    const void *data;
    btl_payload *payload;
    struct arrival *next;
};

/* Both queues keep their oldest entry first, so that messages between two ranks match in the order of sending. */
static struct request *posted;
static struct arrival *unexpected;
static btl_job *job;
static btl_context *context;

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "expected %s\n", what);
        exit(1);
    }
}

/* The tag-matching layer */

static bool matches(struct envelope wanted, struct envelope sent)
{
    return (wanted.rank == ANY || wanted.rank == sent.rank) && (wanted.tag == ANY || wanted.tag == sent.tag);
}

/* Returns the link to the first receive that takes `sent`, or else the queue's end. */
static struct request **find_posted(struct envelope sent)
{
    struct request **link = &posted;
    while (*link && !matches((*link)->envelope, sent))
        link = &(*link)->next;
    return link;
}

/* Returns the link to the first arrival that `wanted` takes, or else the queue's end. */
static struct arrival **find_unexpected(struct envelope wanted)
{
    struct arrival **link = &unexpected;
    while (*link && !matches(wanted, (*link)->envelope))
        link = &(*link)->next;
    return link;
}

static void deliver(const struct arrival *arrival, struct request *request)
{
    size_t size = arrival->size < request->room ? arrival->size : request->room;
    request->envelope = arrival->envelope;
    request->size = arrival->size;
    if (arrival->payload)
        check(btl_fetch(arrival->payload, request->buffer, size, &request->completion));
    else if (size > 0)
        memcpy(request->buffer, arrival->data, size);
    check(btl_release(context, &request->completion));
}

/* A message's bytes are valid only during its handler, so we copy them into memory that follows the arrival. */
static void keep_unexpected(const struct arrival *arrival)
{
    size_t bytes = arrival->data ? arrival->size : 0;
    struct arrival *kept = malloc(sizeof *kept + bytes);
    require(kept, "memory for an unexpected message");
    *kept = *arrival;
    if (arrival->data)
        kept->data = memcpy(kept + 1, arrival->data, bytes);

    struct arrival **end = &unexpected;
    while (*end)
        end = &(*end)->next;
    *end = kept;
}

static void on_message(const struct btl_message *message, void *unused)
{
    (void)unused;
    /* In a job, a peer's proc is its rank. */
    struct arrival arrival = {
        .envelope = {.rank = (int)btl_endpoint_proc(message->source), .tag = *(const int *)message->header},
        .size = message->size,
        .data = message->data,
        .payload = message->payload,
    };
    struct request **link = find_posted(arrival.envelope), *request = *link;
    if (request) {
        *link = request->next;
        deliver(&arrival, request);
    } else {
        keep_unexpected(&arrival);
    }
}

static void start_receive(struct request *request, int rank, int tag, void *buffer, size_t room)
{
    *request = (struct request){.envelope = {rank, tag}, .buffer = buffer, .room = room};
    /* A receive has no operation in flight yet, so we hold its completion to keep it pending until `deliver`. */
    check(btl_hold(context, &request->completion));

    struct arrival **link = find_unexpected(request->envelope), *arrival = *link;
    if (arrival) {
        *link = arrival->next;
        deliver(arrival, request);
        free(arrival);
        return;
    }
    struct request **end = &posted;
    while (*end)
        end = &(*end)->next;
    *end = request;
}

static void start_send(struct request *request, int rank, int tag, const void *data, size_t size)
{
    btl_endpoint *peer;
    check(btl_job_endpoint(job, rank, &peer));
    *request = (struct request){0};
    int result;
    while ((result = btl_send_any(context, peer, MATCHED_MESSAGE, &tag, sizeof tag, data, size, BTL_LOCAL,
                                  &request->completion)) == -EAGAIN)
        check(btl_progress(context));
    check(result);
}

/* Waits for a request. The completion of an unmatched receive is only held, and would not fail if a rank were lost. So
 * we wait for any event instead: with no error handler set, that wait returns the loss as an error. */
static void finish(struct request *request)
{
    while (!btl_done(&request->completion))
        check(btl_wait(context, NULL, -1));
    check(btl_wait(context, &request->completion, -1));
}

/* A program that uses the layer */

enum { LARGEST = 4 << 20, LAST_TAG = 99 };
static const size_t sizes[] = {0, 8, 1000, 100000, LARGEST};
enum { MESSAGES = sizeof sizes / sizeof *sizes };

static unsigned char outgoing[LARGEST + MESSAGES], incoming[MESSAGES][LARGEST];
static struct request sends[MESSAGES], receives[MESSAGES];
static int left, right;

static unsigned char pattern(int rank, size_t index)
{
    return (unsigned char)(index % 251 + (size_t)rank);
}

/* Message i has tag i, and starts at byte i of the sender's pattern. */
static void send_all(void)
{
    for (int i = 0; i < MESSAGES; i++)
        start_send(&sends[i], right, i, outgoing + i, sizes[i]);
}

static void verify_all(void)
{
    for (int i = 0; i < MESSAGES; i++) {
        const struct request *receive = &receives[i];
        finish(&receives[i]);
        require(receive->envelope.rank == left && receive->envelope.tag == i, "the sender's rank and tag");
        require(receive->size == sizes[i], "the size that was sent");
        for (size_t at = 0; at < receive->size; at++)
            require(incoming[i][at] == (at < receive->room ? pattern(left, at + i) : 0), "the bytes that were sent");
        memset(incoming[i], 0, sizes[i]);
    }
    for (int i = 0; i < MESSAGES; i++)
        finish(&sends[i]);
}

/* Returns when every message has arrived that the left neighbour sent before its own call of catch_up. */
static void catch_up(void)
{
    struct request send, receive;
    start_receive(&receive, left, LAST_TAG, NULL, 0);
    start_send(&send, right, LAST_TAG, NULL, 0);
    finish(&receive);
    finish(&send);
}

static void wildcards_match_in_order(void)
{
    for (int i = 0; i < MESSAGES; i++)
        start_receive(&receives[i], ANY, ANY, incoming[i], LARGEST);
    send_all();
    verify_all();
}

static void unexpected_messages_match_by_tag(size_t room)
{
    send_all();
    catch_up();
    require(unexpected, "messages in the queue");
    for (int i = MESSAGES - 1; i >= 0; i--)
        start_receive(&receives[i], left, i, incoming[i], room);
    verify_all();
}

int main(void)
{
    struct btl_job_info info = {.size = sizeof info};
    check(btl_job_join(NULL, &job));
    check(btl_job_describe(job, &info));
    check(btl_set_announce_handler(info.module, MATCHED_MESSAGE, on_message, NULL));
    context = btl_context_current(info.module);

    left = (info.rank + info.ranks - 1) % info.ranks;
    right = (info.rank + 1) % info.ranks;
    for (size_t at = 0; at < sizeof outgoing; at++)
        outgoing[at] = pattern(info.rank, at);

    wildcards_match_in_order();
    unexpected_messages_match_by_tag(LARGEST);
    unexpected_messages_match_by_tag(500); /* the longer messages are cut off */

    printf("rank %d of %d matched every message from rank %d\n", info.rank, info.ranks, left);
    check(btl_job_leave(job));
    return 0;
}
