/* A board: shared memory through which some members of a team, all on one host, pass bytes in rounds.
 *
 * Each member has a seat, which it alone writes. In each round it may fill a slot of its seat, then publishes the
 * round's number there, and then reads the slots that it needs. Publishing also says that it has read all of the
 * earlier rounds. A few bytes stand beside the number, in its cache line, and more in a chunk. */
#pragma once
#include "collective/collective.h"

/* A writer of cells may be CELLS rounds ahead of its readers, and one of chunks SLOTS. */
enum { CELLS = 16, SLOTS = 4, CELL_BYTES = 496, CHUNK_BYTES = 64 << 10, EVERY_SEAT = -1 };

struct cell {
    _Alignas(APART) _Atomic uint64_t round; /* the latest that has been published in this slot */
    _Alignas(16) char bytes[CELL_BYTES];
};

/* Where a board's cells stand. Each starts with its round and ends with its bytes. */
struct cell_layout {
    uint16_t seat_size, size, bytes, count;
};

/* Two members in lock-step keep all their cells in one cache line. The move of that line which lets one write then also
 * brings what the other has written. */
enum { PAIR_BYTES = 8 };
#define PAIR_CELLS ((struct cell_layout){.seat_size = 32, .size = 16, .bytes = PAIR_BYTES, .count = 2})
#define OWN_CELLS ((struct cell_layout){sizeof(struct seat), sizeof(struct cell), CELL_BYTES, CELLS})

struct seat {
    struct cell cells[CELLS];
    _Alignas(APART) atomic_int sleeps_for; /* one more than the seat that must wake it on publishing, or 0 */
    atomic_uint sleepers;                  /* in the first seat: how many sleep */
};

/* One member's view of a board. */
struct board {
    struct btl_team *team;
    struct seat *seats;
    struct cell_layout cells;
    char *chunks;       /* SLOTS for each seat, or NULL if no piece exceeds a cell */
    const int *members; /* by seat */
    int size, seat;
    uint64_t round;   /* the latest that we have published */
    uint64_t reached; /* and one that all are known to have */
};

/* board.c. Waits until a seat has published a round. An error leaves the members out of step. */
int board_await(struct board *board, int seat, uint64_t round);
COLD void board_wake_sleepers(const struct board *board);

static ALWAYS_INLINE _Atomic uint64_t *board_cell(const struct board *board, int seat, uint64_t round)
{
    return (void *)((char *)board->seats + (size_t)seat * board->cells.seat_size +
                    (round & (board->cells.count - 1U)) * board->cells.size);
}

static ALWAYS_INLINE char *board_slot(const struct board *board, int seat, uint64_t round, size_t size)
{
    return size <= CELL_BYTES ? (char *)board_cell(board, seat, round) + board->cells.size - board->cells.bytes
                              : board->chunks + ((size_t)seat * SLOTS + round % SLOTS) * CHUNK_BYTES;
}

static ALWAYS_INLINE bool board_has(const struct board *board, int seat, uint64_t round)
{
    return atomic_load(board_cell(board, seat, round)) >= round;
}

static ALWAYS_INLINE int board_need(struct board *board, int seat, uint64_t round)
{
    return seat == board->seat || board_has(board, seat, round) ? 0 : board_await(board, seat, round);
}

static ALWAYS_INLINE int board_need_all(struct board *board, uint64_t round)
{
    int status = 0;
    for (int seat = 0; seat < board->size && status == 0; seat++)
        status = board_need(board, seat, round);
    board->reached = status == 0 ? round : board->reached;
    return status;
}

/* Gives our slot of the next round, for a piece of `size` bytes, once nobody reads it any more. */
static ALWAYS_INLINE int board_claim(struct board *board, size_t size, char **slot)
{
    *slot = board_slot(board, board->seat, board->round + 1, size);
    uint64_t depth = size <= CELL_BYTES ? board->cells.count : SLOTS;
    return board->reached + depth >= board->round + 2 ? 0 : board_need_all(board, board->round + 2 - depth);
}

/* A member that sleeps for it is woken only by board_settle. */
static ALWAYS_INLINE void board_publish(struct board *board)
{
    board->round++;
    store_release(board_cell(board, board->seat, board->round), board->round);
}

/* Call it before a long wait, and at the end of a collective, whose status it passes on. No fence stands
 * between our publishing and this look for sleepers; see fall_asleep. */
static ALWAYS_INLINE int board_settle(const struct board *board, int status)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(load_relaxed(&board->seats->sleepers)))
        board_wake_sleepers(board);
    return status;
}

/* Claims, fills and publishes. With a `size` of 0 it only publishes. */
static ALWAYS_INLINE int board_write(struct board *board, const void *bytes, size_t size)
{
    char *slot = NULL;
    int status = size ? board_claim(board, size, &slot) : 0;
    if (status == 0 && size)
        memcpy(slot, bytes, size);
    if (status == 0)
        board_publish(board);
    return status;
}

/* A seat's piece of the present round, which the caller has waited for. */
static ALWAYS_INLINE const char *board_piece(const struct board *board, int seat, size_t size)
{
    return board_slot(board, seat, board->round, size);
}

/* A block for each seat: `size` bytes each from `base` on, or those of `sizes` end to end, or those of `list`. */
struct blocks_layout {
    char *base;
    size_t size;
    const size_t *sizes;
    const struct iovec *list;
    const int *order; /* which block is each seat's; NULL where they are in the order of seats, as `sizes` must be */
};

/* board_spread.c. Every member of the board makes the same call. `root` is a seat, or where it says so EVERY_SEAT. */
int board_broadcast(struct board *board, void *buffer, size_t size, int root);
/* `root` may be EVERY_SEAT. Only a root's blocks are written, but all need their sizes. */
int board_gather(struct board *board, const void *source, const struct blocks_layout *results, int root);
/* These take blocks of one size, of which a chunk holds at least a byte for each seat. With EVERY_SEAT it is an
 * all-to-all, and otherwise there is one block of results. */
int board_scatter(struct board *board, const struct blocks_layout *sources, const struct blocks_layout *results,
                  int root);

/* board_reduce.c. Operands keep the order of seats. A chunk holds at least an element for each seat. With no elements
 * a reduction is a barrier, and `root` may be EVERY_SEAT. */
int board_reduce(struct board *board, const struct collective *collective, int root);
int board_scan(struct board *board, const struct collective *collective);
int board_reduce_scatter(struct board *board, const struct collective *collective);
