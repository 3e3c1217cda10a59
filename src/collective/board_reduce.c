/* The collectives that combine, on a board. They read their operands straight from the other members' slots. */
#include "collective/board.h"

/* Above this size each member combines only a slice, at the price of a second round. */
enum { LARGEST_UNSLICED = 2 << 10 };

/* Where the operands of one member's result stand in the present round. */
struct operands {
    size_t piece, offset; /* the size of each seat's piece, and the place within it */
    const void *own;      /* ours; it must not be the result unless it is one of the first two */
    int seats;            /* the first so many count */
};

static const void *operand_of(const struct board *board, const struct operands *operands, int seat)
{
    return seat == board->seat && operands->own ? operands->own
                                                : board_piece(board, seat, operands->piece) + operands->offset;
}

static void fold(const struct board *board, const struct collective *collective, struct operands operands, void *result,
                 size_t count)
{
    const void *left = operand_of(board, &operands, 0);
    if (operands.seats == 1 && left != result)
        copy_bytes(result, left, collective_bytes(collective, count));
    for (int seat = 1; seat < operands.seats && count; seat++, left = result)
        collective->by.combine(result, left, operand_of(board, &operands, seat), count, collective->by.data);
}

/* A part of the caller's arrays that fits a chunk. */
struct span {
    const char *source;
    char *result; /* NULL unless we are a root */
    size_t count, size;
};

static int reduce_whole(struct board *board, const struct collective *collective, struct span span, int root)
{
    bool is_read = board->seat != root || (span.source == span.result && board->seat > 1);
    int status = board_write(board, span.source, is_read ? span.size : 0);
    if (status < 0 || !span.result || (status = board_need_all(board, board->round)) < 0)
        return status;
    struct operands operands = {span.size, 0, span.source == span.result && is_read ? NULL : span.source, board->size};
    fold(board, collective, operands, span.result, span.count);
    return 0;
}

/* The offset of a seat's slice, in bytes. */
static size_t slice_start(const struct board *board, const struct collective *collective, struct span span, int seat)
{
    return collective_bytes(collective, span.count * (size_t)seat / (size_t)board->size);
}

static int reduce_by_slices(struct board *board, const struct collective *collective, struct span span)
{
    size_t start = slice_start(board, collective, span, board->seat);
    size_t end = slice_start(board, collective, span, board->seat + 1);
    char *slot;
    int status = board_claim(board, span.size, &slot);
    if (status < 0)
        return status;
    memcpy(slot, span.source, start);
    memcpy(slot + end, span.source + end, span.size - end);
    board_publish(board);
    if ((status = board_need_all(board, board->round)) < 0 || (status = board_claim(board, span.size, &slot)) < 0)
        return status;
    fold(board, collective, (struct operands){span.size, start, span.source + start, board->size}, slot,
         (end - start) / collective->by.element_size);
    board_publish(board);
    for (int seat = 0; span.result && seat < board->size && (status = board_need(board, seat, board->round)) == 0;
         seat++) {
        start = slice_start(board, collective, span, seat);
        memcpy(span.result + start, board_piece(board, seat, span.size),
               slice_start(board, collective, span, seat + 1) - start);
    }
    return status;
}

static struct span span_at(const struct collective *collective, size_t done, bool has_result)
{
    size_t count = min_u64(collective->count - done, CHUNK_BYTES / collective->by.element_size);
    size_t offset = collective_bytes(collective, done);
    return (struct span){(const char *)collective->source + offset,
                         has_result ? (char *)collective->result + offset : NULL, count,
                         collective_bytes(collective, count)};
}

int board_reduce(struct board *board, const struct collective *collective, int root)
{
    bool is_root = root == EVERY_SEAT || root == board->seat;
    if (collective->count == 0) {
        board_publish(board);
        return board_settle(board, is_root ? board_need_all(board, board->round) : 0);
    }
    int status = 0;
    for (size_t done = 0; done < collective->count && status == 0;) {
        struct span span = span_at(collective, done, is_root);
        /* A lone root of a few keeps up with their writing, and they then need not wait for each other. */
        bool slices = span.size > LARGEST_UNSLICED && board->size > (root == EVERY_SEAT ? 2 : 4);
        status = slices ? reduce_by_slices(board, collective, span) : reduce_whole(board, collective, span, root);
        done += span.count;
    }
    return board_settle(board, status);
}

int board_scan(struct board *board, const struct collective *collective)
{
    int seats = board->seat + (collective->kind == INCLUSIVE_SCAN), status = 0;
    for (size_t done = 0; done < collective->count && status == 0;) {
        struct span span = span_at(collective, done, true);
        status = board_write(board, span.source, span.size);
        for (int seat = 0; seat < seats && status == 0; seat++)
            status = board_need(board, seat, board->round);
        if (status == 0 && seats)
            fold(board, collective, (struct operands){.piece = span.size, .seats = seats}, span.result, span.count);
        done += span.count;
    }
    return board_settle(board, status);
}

/* In place, a round's result overwrites only what has been written to the board by then. */
int board_reduce_scatter(struct board *board, const struct collective *collective)
{
    const size_t *counts = collective->sizes;
    size_t largest = 0, seats = (size_t)board->size;
    int status = 0;
    for (size_t seat = 0; seat < seats; seat++)
        largest = max_u64(largest, counts[seat]);
    size_t step = min_u64(largest, CHUNK_BYTES / seats / collective->by.element_size);
    size_t stride = collective_bytes(collective, step), own = counts[board->seat];
    for (size_t done = 0; done < largest && status == 0; done += step) {
        char *slot;
        if ((status = board_claim(board, seats * stride, &slot)) < 0)
            return status;
        for (size_t seat = 0, before = 0; seat < seats; before += counts[seat++])
            if (done < counts[seat])
                memcpy(slot + seat * stride,
                       (const char *)collective->source + collective_bytes(collective, before + done),
                       collective_bytes(collective, min_u64(counts[seat] - done, step)));
        board_publish(board);
        if (done < own && (status = board_need_all(board, board->round)) == 0)
            fold(board, collective, (struct operands){seats * stride, (size_t)board->seat * stride, NULL, board->size},
                 (char *)collective->result + collective_bytes(collective, done), min_u64(own - done, step));
    }
    return board_settle(board, status);
}
