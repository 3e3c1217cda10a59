/* The short way for a team of two on one host: a barrier, or an allreduce of one element. The member that comes last
 * can begin the next round while the shared line is still its own, but only if little lies between the two. */
#pragma once
#include "collective/hosts.h"

/* Returns the team's board for that, or NULL if the call needs a closer look. */
static ALWAYS_INLINE struct board *pair_for(const struct btl_team *team, const struct btl_completion *completion)
{
    bool blocks = !completion || completion == BTL_BLOCKING;
    struct hosts *hosts = blocks && team && team->size == 2 ? hosts_of(team) : NULL;
    return hosts && hosts->pair.size && !load_relaxed(&team->failure) &&
                   !pool_is_calling_back(team->home->context->pool)
               ? &hosts->pair
               : NULL;
}

/* The pause leaves the line to the other member's store. We ask for it back as a writer, which our next round is. */
static ALWAYS_INLINE void pair_wait_briefly(const struct board *pair)
{
    enum { LOOKS = 16 };
    for (int look = 0; look < LOOKS; look++) {
        prefetch_for_writing(pair->seats);
        if (board_has(pair, !pair->seat, pair->round))
            return;
        spin_pause();
    }
}

/* It does what board_reduce would, so a member may take either. */
static ALWAYS_INLINE int pair_meet(struct board *pair, enum collective_kind kind, const void *source, void *result,
                                   size_t size, calc_kernel kernel)
{
    _Alignas(PAIR_BYTES) char own[PAIR_BYTES] = {0};
    if (kernel && !copy_word(own, source, size))
        memcpy(own, source, size);
    if (kernel)
        memcpy(board_slot(pair, pair->seat, pair->round + 1, size), own, sizeof own);
    board_publish(pair);
    team_begin_blocking(pair->team, collective_names[kind]);
    pair_wait_briefly(pair);
    int status = board_need(pair, !pair->seat, pair->round);
    pair->reached = pair->round;
    if (unlikely(status < 0))
        team_give_up(pair->team, status);
    else if (kernel)
        kernel(result, pair->seat ? board_piece(pair, 0, size) : own, pair->seat ? own : board_piece(pair, 1, size), 1,
               NULL);
    return board_settle(pair, status);
}
