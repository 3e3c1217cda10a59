/* When many operations fail alike, the error of each completion names its own peer. */
#include "support/notes.h"
#include "support/victim.h"
#include <stdlib.h>
#include <string.h>

enum { RANKS = 21, UNHANDLED_TAG = 1 };

static void check_names_only(int rank)
{
    const char *text = strstr(btl_last_error(), "proc ");
    CHECK_THAT(text, "the error for rank %d names no peer", rank);
    for (; text; text = strstr(text + 1, "proc "))
        CHECK_THAT(strtol(text + strlen("proc "), NULL, 10) == rank, "the error for rank %d names another", rank);
}

/* All have failed before the first is asked about. */
static void check_causes(struct btl_completion done[RANKS], int status)
{
    for (int rank = 1; rank < RANKS; rank++)
        UNTIL(btl_done(&done[rank]));
    for (int rank = 1; rank < RANKS; rank++) {
        CHECK_EQ(btl_wait(me.context, &done[rank], 0), status);
        check_names_only(rank);
    }
}

RANKS_TEST(causes, of_puts_with_released_keys, .ranks = RANKS)
{
    struct btl_completion done[RANKS] = {0};
    struct exposed exposed = expose(KIB, BTL_WRITE | BTL_REVOCABLE, HEAP_MEMORY);
    MUST(btl_deregister(exposed.region));
    barrier();
    for (int rank = 1; me.rank == 0 && rank < RANKS; rank++)
        RETRY(btl_put(me.context, me.peers[rank], exposed.memory, 8, exposed.remotes[rank].address,
                      exposed.remotes[rank].key, 0, &done[rank]));
    if (me.rank == 0)
        check_causes(done, -EACCES);
    free(exposed.memory);
    free(exposed.remotes);
}

RANKS_TEST(causes, of_messages_that_have_no_handler, .ranks = RANKS, .silent = ~RANK_BIT(0))
{
    struct btl_completion done[RANKS] = {0};
    record_errors();
    if (me.rank != 0)
        return;
    for (int rank = 1; rank < RANKS; rank++)
        RETRY(btl_sendv(me.context, me.peers[rank], UNHANDLED_TAG, NULL, 0, NULL, 0, 0, &done[rank]));
    check_causes(done, -ENOMSG);
}

RANKS_TEST(causes, of_messages_to_peers_that_die, .ranks = RANKS, .victims = RANK_BIT(RANKS) - 2,
           .silent = ~RANK_BIT(0))
{
    struct btl_completion done[RANKS] = {0};
    record_errors();
    open_inbox();
    for (int rank = 1; me.rank == 0 && rank < RANKS; rank++)
        send_notes(&(struct stream){me.context, me.peers[rank], .id = 0}, 1);
    MUST(btl_flush(me.context, NULL));
    barrier();
    quiet_barrier();
    if (me.rank != 0)
        sleep_for_ever();
    for (int rank = 1; rank < RANKS; rank++)
        RETRY(btl_sendv(me.context, me.peers[rank], NOTE_TAG, NULL, 0, NULL, 0, 0, &done[rank]));
    for (int rank = 1; rank < RANKS; rank++)
        kill_rank(rank);
    check_causes(done, -ECONNRESET);
}
