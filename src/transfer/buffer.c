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

int buffer_keep(struct buffer *buffer)
{
    const struct list_packer *list = buffer_list(buffer);
    if (!list)
        return 0;
    struct list_packer *copy = malloc(sizeof *copy + list->count * sizeof *list->pieces);
    if (!copy)
        return fail_memory();
    *copy = *list;
    copy->pieces = memcpy(copy + 1, list->pieces, list->count * sizeof *list->pieces);
    buffer->packer = &copy->packer;
    return 0;
}

void buffer_release(const struct buffer *buffer)
{
    free((void *)buffer_list(buffer));
}

void buffer_read(const struct buffer *buffer, size_t offset, char *to, size_t size)
{
    if (buffer->packer && size)
        buffer->packer->pack(buffer->packer, offset, to, size);
    else if (size)
        memcpy(to, buffer->bytes + offset, size);
}
