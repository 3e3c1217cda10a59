/* Tagged messages round a ring of ranks. All ranks draw the same messages and receives, and which receive takes which
 * message does not depend on timing, so each rank knows what it must get. */
#include "check.h"
#include <stdlib.h>

enum { MESSAGES = 12, TAGS = 4 };

struct message {
    uint64_t tag, seed;
    size_t size;
    unsigned flags;
    bool is_taken;
    unsigned char *bytes;
};

struct receive {
    const struct message *expected;
    struct btl_completion completion;
    struct btl_tag_info info;
    size_t room;
    unsigned char *bytes; /* one more than the room, which must stay zero */
};

static void send_one(btl_context *context, int rank, struct message *message, struct btl_completion *sent)
{
    size_t size = message->size, cut = message->seed % (size + 1);
    begin(MATCHING, "sending %zu bytes with flags %u to rank %d", size, message->flags, rank);
    message->bytes = allocate(1, size);
    fill(message->bytes, size, mix(message->seed, (uint64_t)run.info.rank));
    struct iovec pieces[] = {{message->bytes, cut}, {message->bytes + cut, size - cut}};
    must(cut % 2
             ? btl_tag_sendv(context, run.endpoints[rank], message->tag, pieces, 2, message->flags, sent)
             : btl_tag_send(context, run.endpoints[rank], message->tag, message->bytes, size, message->flags, sent));
}

static const struct message *take_earliest(struct message *messages, uint64_t tag, uint64_t mask)
{
    while (messages->is_taken || (messages->tag ^ tag) & mask)
        messages++;
    messages->is_taken = true;
    return messages;
}

/* Asks for the tag of a message that is still to be had. A probe must wait for it, so that is only for after
 * the sends. */
static void post_one(btl_context *context, int rank, struct message *messages, struct receive *receive, bool may_probe,
                     uint64_t *shared)
{
    static const uint64_t masks[] = {BTL_TAG_EXACT, BTL_TAG_EXACT, 1, 0};
    size_t index = draw_below(shared, MESSAGES);
    while (messages[index].is_taken)
        index = (index + 1) % MESSAGES;
    uint64_t tag = messages[index].tag, mask = masks[draw_below(shared, COUNT_OF(masks))];
    btl_endpoint *source = draw_below(shared, 2) ? run.endpoints[rank] : NULL;
    const struct message *expected = take_earliest(messages, tag, mask);
    size_t room = draw_below(shared, 8) ? expected->size : expected->size / 2, cut = draw_below(shared, room + 1);
    *receive = (struct receive){expected, .room = room, .bytes = allocate(1, room + 1)};
    struct iovec pieces[] = {{receive->bytes, cut}, {receive->bytes + cut, room - cut}};
    btl_tag_message *claimed;

    begin(MATCHING, "receiving %zu of %zu bytes from rank %d", room, expected->size, rank);
    switch (draw_below(shared, may_probe ? 3 : 2)) {
    case 0:
        must(
            btl_tag_receive(context, source, tag, mask, receive->bytes, room, &receive->info, 0, &receive->completion));
        break;
    case 1:
        must(btl_tag_receivev(context, source, tag, mask, pieces, 2, &receive->info, 0, &receive->completion));
        break;
    default:
        AWAIT(context, must(btl_tag_probe(context, source, tag, mask, &receive->info, &claimed)), "a message to probe");
        must(btl_tag_receive_claimed(claimed, pieces, 2, 0, &receive->completion));
    }
}

static void verify_one(btl_context *context, int rank, struct receive *receive)
{
    const struct message *expected = receive->expected;
    const struct btl_tag_info *info = &receive->info;
    begin(MATCHING, "receiving %zu of %zu bytes from rank %d", receive->room, expected->size, rank);
    AWAIT(context, btl_done(&receive->completion), "the message");
    int status = btl_wait(context, &receive->completion, 0);
    VERIFY(status == (receive->room < expected->size ? -EMSGSIZE : 0), "it ended with errno %d", -status);
    VERIFY(info->source == run.endpoints[rank] && info->tag == expected->tag && info->size == expected->size,
           "in its place came %zu bytes from proc %llu", info->size,
           (unsigned long long)btl_endpoint_proc(info->source));
    size_t at = first_wrong(receive->bytes, receive->room, mix(expected->seed, (uint64_t)rank));
    VERIFY(at == receive->room && receive->bytes[at] == 0, "the bytes are wrong at %zu", at);
    free(receive->bytes);
}

static void cancel_one(btl_context *context)
{
    struct btl_completion completion = {0};
    begin(MATCHING, "cancelling a receive of any message");
    must(btl_tag_receive(context, NULL, 0, 0, NULL, 0, NULL, 0, &completion));
    VERIFY(btl_tag_cancel(context, &completion) == 1, "it has matched a message that nobody sent");
    VERIFY(btl_wait(context, &completion, -1) == -ECANCELED, "it did not end as cancelled");
}

/* The ranks meet between two calls, so no message of the next is on its way. */
void exercise_tags(uint64_t *shared)
{
    static const unsigned flags[] = {0, BTL_LOCAL, BTL_TAG_SYNC, BTL_TAG_AT_ONCE};
    btl_context *context = btl_tag_context(run.info.module);
    int distance = (int)draw_below(shared, (size_t)run.info.ranks), from = neighbour(-distance);
    size_t early = draw_below(shared, MESSAGES);
    struct message messages[MESSAGES] = {0};
    struct receive receives[MESSAGES];
    struct btl_completion sent = {0};
    for (struct message *message = messages; message < messages + MESSAGES; message++) {
        message->tag = mix(run.seed, draw_below(shared, TAGS));
        message->seed = draw(shared);
        message->size = draw_size(shared, run.slice_size);
        message->flags = flags[draw_below(shared, COUNT_OF(flags))];
    }

    for (size_t i = 0; i < early; i++)
        post_one(context, from, messages, &receives[i], false, shared);
    for (size_t i = 0; i < MESSAGES; i++)
        send_one(context, neighbour(distance), &messages[i], &sent);
    for (size_t i = early; i < MESSAGES; i++)
        post_one(context, from, messages, &receives[i], true, shared);
    for (size_t i = 0; i < MESSAGES; i++)
        verify_one(context, from, &receives[i]);
    begin(MATCHING, "ending the sends to rank %d", neighbour(distance));
    await_completion(context, &sent);
    for (size_t i = 0; i < MESSAGES; i++)
        free(messages[i].bytes);
    cancel_one(context);
}
