#include "transfer/buffer.h"
#include "context/context.h"

/* Returns the list's byte at `offset`, and lowers `*size` to what lies there in one piece. Offsets never go back. */
static char *seek(struct btl_packer *packer, size_t offset, size_t *size)
{
    struct list_packer *list = CONTAINER_OF(packer, struct list_packer, packer);
    while (offset - list->start >= list->pieces[list->index].iov_len)
        list->start += list->pieces[list->index++].iov_len;
    const struct iovec *piece = &list->pieces[list->index];
    *size = min_u64(*size, piece->iov_len - (offset - list->start));
    return (char *)piece->iov_base + (offset - list->start);
}

static void pack_list(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    for (size_t done = 0, step; (step = size - done); done += step) {
        const char *from = seek(packer, offset + done, &step);
        copy_bytes((char *)to + done, from, step);
    }
}

static void unpack_list(struct btl_packer *packer, size_t offset, const void *from, size_t size)
{
    for (size_t done = 0, step; (step = size - done); done += step) {
        char *to = seek(packer, offset + done, &step);
        copy_bytes(to, (const char *)from + done, step);
    }
}

int buffer_of_list(struct buffer *buffer, struct list_packer *list, const struct iovec *pieces, size_t count)
{
    size_t size;
    int status = gather_size(pieces, count, &size);
    if (status < 0)
        return status;
    *list = (struct list_packer){{size, pack_list, unpack_list}, pieces, .count = count};
    *buffer = (struct buffer){count == 1 ? pieces->iov_base : NULL, size, count > 1 ? &list->packer : NULL, count > 1};
    return size > PTRDIFF_MAX ? fail(-EMSGSIZE, "the pieces add up to more than memory holds") : 0;
}

const struct list_packer *buffer_list(const struct buffer *buffer)
{
    return buffer->is_list ? CONTAINER_OF(buffer->packer, struct list_packer, packer) : NULL;
}

static size_t size_with_pieces(const struct list_packer *list)
{
    return sizeof *list + list->count * sizeof *list->pieces;
}

int buffer_keep(struct worker *worker, struct buffer *buffer)
{
    const struct list_packer *list = buffer_list(buffer);
    if (!list)
        return 0;
    struct list_packer *copy = block_take(worker, size_with_pieces(list));
    if (!copy)
        return fail_memory();
    *copy = *list;
    copy->pieces = memcpy(copy + 1, list->pieces, list->count * sizeof *list->pieces);
    buffer->packer = &copy->packer;
    return 0;
}

void buffer_release(struct worker *worker, const struct buffer *buffer)
{
    const struct list_packer *list = buffer_list(buffer);
    if (list)
        block_put(worker, (void *)list, size_with_pieces(list));
}

void buffer_read(const struct buffer *buffer, size_t offset, char *to, size_t size)
{
    if (buffer->packer && size)
        buffer->packer->pack(buffer->packer, offset, to, size);
    else if (size)
        memcpy(to, buffer->bytes + offset, size);
}

struct stager {
    struct btl_packer packer, *inner;
};

/* Short stores into lines that another core has read take twice as long as packing here and one long copy do. */
static void pack_staged(struct btl_packer *packer, size_t offset, void *to, size_t size)
{
    struct btl_packer *inner = CONTAINER_OF(packer, struct stager, packer)->inner;
    _Alignas(CACHE_LINE) char staging[16 << 10];
    for (size_t done = 0, step; (step = min_u64(size - done, sizeof staging)); done += step) {
        inner->pack(inner, offset + done, staging, step);
        memcpy((char *)to + done, staging, step);
    }
}

int buffer_post(struct channel *channel, struct record record, const void *head, const struct buffer *buffer,
                size_t offset, unsigned flags, struct operation *operation)
{
    struct stager stager = {{.pack = pack_staged}, buffer->packer};
    struct iovec piece = {(void *)((uintptr_t)buffer->bytes + offset), record.body};
    struct record_parts parts = {record, head, &piece, 1, .offset = offset};
    if (buffer->packer && record.body)
        parts.packer = channel->transmit.in_place && record.body >= LONG_RECORD ? &stager.packer : buffer->packer;
    return operation_post(channel, LANE_OPERATION, &parts, flags, operation);
}
