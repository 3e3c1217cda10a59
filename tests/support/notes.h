/* Numbered messages, whose receiver checks that each arrives once, whole and in order. */
#pragma once
#include <btl/btl.h>
#include <stdatomic.h>

enum { NOTE_TAG = 200, MAX_STREAMS = 64 };

/** The start of a note. A pattern fills the rest. */
struct note {
    uint32_t stream, number;
};

/** One sender's position. `size` is at least a note's, and at most max_eager; 0 means the least. */
struct stream {
    btl_context *context;
    btl_endpoint *endpoint;
    uint32_t id, sent;
    size_t size;
};

/** Tries to send the stream's next note, and returns the result of btl_send. */
int try_note(struct stream *stream, unsigned flags);

/** Sends `count` notes, making progress only when one is refused. */
void send_notes(struct stream *stream, unsigned count);

struct inbox {
    atomic_uint next[MAX_STREAMS];
    atomic_uint total;
};

/** The handler of notes. Its data is an inbox. */
void take_note(const struct btl_message *message, void *data);

/** Sets that handler on me.module, and returns this process's inbox, emptied. */
struct inbox *open_inbox(void);

/** Has all ranks exchange a note with their next, so that the link is connected and idle. */
void warm_up(void);
