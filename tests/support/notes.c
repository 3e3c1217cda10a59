#include "notes.h"
#include "harness.h"
#include <string.h>

enum { LARGEST_NOTE = 64 << 10, WARM_UP_TAG = 201 };

int try_note(struct stream *stream, unsigned flags)
{
    unsigned char bytes[LARGEST_NOTE];
    struct note note = {stream->id, stream->sent};
    size_t size = stream->size ? stream->size : sizeof note;
    memcpy(bytes, &note, sizeof note);
    fill_pattern(bytes + sizeof note, size - sizeof note, note.number);
    int status = btl_send(stream->context, stream->endpoint, NOTE_TAG, bytes, size, flags);
    stream->sent += status == 0;
    return status;
}

void send_notes(struct stream *stream, unsigned count)
{
    while (count--)
        RETRY_ON(stream->context, try_note(stream, 0));
}

void take_note(const struct btl_message *message, void *data)
{
    struct inbox *inbox = data;
    const struct note *note = message->data;
    CHECK(message->size >= sizeof *note && note->stream < MAX_STREAMS);
    CHECK_EQ(note->number, inbox->next[note->stream]++);
    CHECK_PATTERN(note + 1, message->size - sizeof *note, note->number);
    inbox->total++;
}

struct inbox *open_inbox(void)
{
    static struct inbox inbox;
    memset(&inbox, 0, sizeof inbox);
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, &inbox));
    return &inbox;
}

void warm_up(void)
{
    atomic_int arrived = 0;
    MUST(btl_set_handler(me.module, WARM_UP_TAG, count_message, &arrived));
    barrier();
    RETRY(btl_send(me.context, me.next, WARM_UP_TAG, "", 0, 0));
    MUST(btl_flush(me.context, NULL));
    UNTIL(arrived);
    barrier();
    MUST(btl_set_handler(me.module, WARM_UP_TAG, NULL, NULL));
    step_for(me.context, 5);
}
