/* A buffer: where a payload comes from or goes to. It is contiguous, or has a packer. A list has a packer of ours. */
#pragma once
#include "operation/operation.h"
#include "transfer/blocks.h"

struct buffer {
    char *bytes; /* unless there is a packer */
    size_t size;
    struct btl_packer *packer;
    bool is_list;
};

struct list_packer {
    struct btl_packer packer;
    const struct iovec *pieces;
    size_t count;
    size_t index, start; /* the piece that was touched last, and its offset */
};

/* Checks a list, and describes it. The buffer refers to `list` and to the pieces, until buffer_keep. */
int buffer_of_list(struct buffer *buffer, struct list_packer *list, const struct iovec *pieces, size_t count);
/* Returns NULL unless the buffer is a list. */
const struct list_packer *buffer_list(const struct buffer *buffer);
/* Makes a buffer independent of the caller's list, though not of its bytes. buffer_release undoes that. */
int buffer_keep(struct worker *worker, struct buffer *buffer);
void buffer_release(struct worker *worker, const struct buffer *buffer);
void buffer_read(const struct buffer *buffer, size_t offset, char *to, size_t size);

/* Drops what does not fit. */
static ALWAYS_INLINE void buffer_write(const struct buffer *buffer, size_t offset, const char *from, size_t size)
{
    size = offset < buffer->size ? min_u64(size, buffer->size - offset) : 0;
    if (unlikely(buffer->packer) && size)
        buffer->packer->unpack(buffer->packer, offset, from, size);
    else if (size)
        copy_bytes(buffer->bytes + offset, from, size);
}

/* Does operation_post on the operation lane, for a record whose body is at `offset` in a buffer. */
int buffer_post(struct channel *channel, struct record record, const void *head, const struct buffer *buffer,
                size_t offset, unsigned flags, struct operation *operation);
