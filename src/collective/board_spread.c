/* The collectives that only move bytes, on a board. */
#include "collective/board.h"

/* A broadcast goes in at least a few pieces, so that its readers copy while the root does. */
static size_t broadcast_step(size_t size)
{
    return min_u64(CHUNK_BYTES, max_u64(round_up(size / SLOTS, CACHE_LINE), CHUNK_BYTES / 8));
}

int board_broadcast(struct board *board, void *buffer, size_t size, int root)
{
    size_t step = broadcast_step(size), offset = 0;
    int status = 0;
    if (board->size == 1)
        return 0;
    do {
        size_t piece = min_u64(size - offset, step);
        char *at = piece ? (char *)buffer + offset : NULL;
        status = board_write(board, at, board->seat == root ? piece : 0);
        if (status == 0 && board->seat != root && (status = board_need(board, root, board->round)) == 0)
            copy_bytes(at, board_piece(board, root, piece), piece);
        offset += piece;
    } while (status == 0 && offset < size);
    return board_settle(board, status);
}

static size_t index_of(const struct blocks_layout *layout, int seat)
{
    return (size_t)(layout->order ? layout->order[seat] : seat);
}

static size_t size_of(const struct blocks_layout *layout, int seat)
{
    size_t index = index_of(layout, seat);
    return layout->list ? layout->list[index].iov_len : layout->sizes ? layout->sizes[index] : layout->size;
}

/* `before` is the size of the blocks of all earlier seats. */
static char *start_of(const struct blocks_layout *layout, int seat, size_t before)
{
    size_t index = index_of(layout, seat);
    return layout->list ? layout->list[index].iov_base : layout->base + (layout->sizes ? before : index * layout->size);
}

static size_t piece_at(size_t size, size_t offset, size_t step)
{
    return offset < size ? min_u64(size - offset, step) : 0;
}

/* Our own piece is in the cache now, so it is copied along with the others'. */
static int read_pieces(struct board *board, const char *source, const struct blocks_layout *results, size_t offset)
{
    size_t before = 0;
    for (int seat = 0; seat < board->size; before += size_of(results, seat++)) {
        size_t piece = piece_at(size_of(results, seat), offset, CHUNK_BYTES);
        int status = piece ? board_need(board, seat, board->round) : 0;
        if (status < 0)
            return status;
        const char *from = seat == board->seat && piece ? source + offset : board_piece(board, seat, piece);
        if (piece && from != start_of(results, seat, before) + offset)
            memcpy(start_of(results, seat, before) + offset, from, piece);
    }
    return 0;
}

int board_gather(struct board *board, const void *source, const struct blocks_layout *results, int root)
{
    size_t largest = 0, own = board->seat == root ? 0 : size_of(results, board->seat);
    int status = 0;
    for (int seat = 0; seat < board->size; seat++)
        largest = max_u64(largest, size_of(results, seat));
    for (size_t offset = 0; offset < largest && status == 0; offset += CHUNK_BYTES) {
        size_t piece = piece_at(own, offset, CHUNK_BYTES);
        status = board_write(board, piece ? (const char *)source + offset : NULL, piece);
        if (status == 0 && (root == EVERY_SEAT || root == board->seat))
            status = read_pieces(board, source, results, offset);
    }
    return board_settle(board, status);
}

/* A writer's slot has a piece for each other seat, in their order. */
static size_t place_of(int seat, int writer)
{
    return (size_t)(seat < writer ? seat : seat - 1);
}

static int write_for_each(struct board *board, const struct blocks_layout *sources, size_t offset, size_t piece)
{
    char *slot;
    int status = board_claim(board, piece * (size_t)(board->size - 1), &slot);
    for (int seat = 0; seat < board->size && status == 0; seat++)
        if (seat != board->seat)
            memcpy(slot + place_of(seat, board->seat) * piece, start_of(sources, seat, 0) + offset, piece);
    return status;
}

int board_scatter(struct board *board, const struct blocks_layout *sources, const struct blocks_layout *results,
                  int root)
{
    size_t others = (size_t)board->size - 1, step = CHUNK_BYTES / max_u64(others, 1);
    int first = root == EVERY_SEAT ? 0 : root, last = root == EVERY_SEAT ? board->size - 1 : root, status = 0;
    for (size_t offset = 0, piece; status == 0 && (piece = piece_at(results->size, offset, step)); offset += piece) {
        if (first <= board->seat && board->seat <= last && (status = write_for_each(board, sources, offset, piece)) < 0)
            return status;
        board_publish(board);
        for (int seat = first; seat <= last && (status = board_need(board, seat, board->round)) == 0; seat++) {
            char *to = (root == EVERY_SEAT ? start_of(results, seat, 0) : results->base) + offset;
            const char *from = seat == board->seat
                                   ? start_of(sources, seat, 0) + offset
                                   : board_piece(board, seat, piece * others) + place_of(board->seat, seat) * piece;
            if (to != from)
                memcpy(to, from, piece);
        }
    }
    return board_settle(board, status);
}
