/* A process that has run out of descriptors says so, and so do the peers that cannot reach it. */
#include "support/hosts.h"
#include "support/inside.h"
#include "support/joined.h"
#include "support/port.h"
#include "support/shell.h"
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STARVED, RANKS = 9, TAG = 1, LIMIT = 256 };

#define ADVICE "ulimit -n"

static int hoard[LIMIT], hoarded;

static void limit_descriptors(rlim_t count)
{
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, count}), 0);
}

static void use_up_descriptors(void)
{
    limit_descriptors(LIMIT);
    while ((hoard[hoarded] = open("/dev/null", O_RDONLY)) >= 0)
        hoarded++;
    CHECK_EQ(errno, EMFILE);
}

/* Returns whether the message was refused, which it may be only for the lack of descriptors. */
static bool is_refused(int rank)
{
    int status;
    UNTIL((status = btl_send(me.context, me.peers[rank], TAG, "", 0, 0)) != -EAGAIN);
    note_place(HERE);
    if (status == 0)
        status = btl_flush(me.context, me.peers[rank]);
    if (status < 0)
        REFUSED(status, -EMFILE, ADVICE);
    return status < 0;
}

static void run_out(void)
{
    const bool *at_receiver = me.plan->data;
    atomic_int *refused = me.scratch;
    static atomic_int arrived;
    if (link_is("shm"))
        SKIP("the shm provider holds no descriptor for a peer");
    if (link_is_connectionless_tcp() || link_is_shimmed())
        SKIP("this provider hides its listener, so a peer just waits until there are descriptors again");
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrived));
    if (me.rank == STARVED)
        use_up_descriptors();
    quiet_barrier();

    if (*at_receiver && me.rank != STARVED)
        *refused += is_refused(STARVED);
    for (int rank = 1; !*at_receiver && me.rank == STARVED && rank < me.ranks; rank++)
        *refused += is_refused(rank);
    barrier();

    /* The local link can do without a descriptor for each peer, and verbs accepts a connection without one. */
    CHECK(*refused || link_is("local") || (link_is("verbs") && *at_receiver));
    UNTIL(me.rank != STARVED || !*at_receiver || arrived == RANKS - 1 - *refused);
    if (me.rank == STARVED && *at_receiver && *refused) {
        UNTIL(errors->count);
        CHECK_EQ(errors->status, -EMFILE);
        CHECK_CONTAINS(errors->text, ADVICE);
    }
    while (hoarded)
        close(hoard[--hoarded]);
    barrier();
    close_module();
}

Test(descriptors, run_out_at_a_receiver)
{
    RUN_RANKS(run_out, .ranks = RANKS, .data = &(bool){true});
}

Test(descriptors, run_out_at_a_sender)
{
    RUN_RANKS(run_out, .ranks = RANKS, .data = &(bool){false});
}

/* The provider checks a key only when a transfer begins, so only a reset stops one that is half done. */
HOSTS_TEST(descriptors, are_not_needed_to_cancel_a_get, TWO_HOSTS)
{
    enum { SIZE = 64 << 10 };
    if (!link_connects())
        SKIP("only on tcp can a get that is half done be stopped");
    struct exposed exposed = expose(SIZE, BTL_READ, HEAP_MEMORY);
    char *buffer = new_zeroed(SIZE);
    memset(exposed.memory, 1, SIZE);
    barrier();
    if (me.rank == STARVED) {
        struct btl_completion done = {0};
        shape_link(!STARVED, "eth0", 2);
        RETRY(btl_get(me.context, me.next, buffer, SIZE, exposed.next->address, exposed.next->key, 0, &done));
        UNTIL(buffer[0]);
        use_up_descriptors();
        MUST(btl_cancel(me.context, &done));
        while (hoarded)
            close(hoard[--hoarded]);
        UNTIL(btl_done(&done));
        memset(buffer, 0, SIZE);
        UNTIL(holdings().operations == 0);
        CHECK(all_zero(buffer, SIZE));
    }
    withdraw(&exposed);
    free(buffer);
}

RANKS_TEST(unit_descriptors, two_ranks_meet_at_the_root_with_32, .start = START_BARE)
{
    /* Criterion's dozen would count against the limit. */
    closefrom(STDERR_FILENO + 1);
    int port = me.rank == 0 ? reserve_port() : 0;
    broadcast(0, &port, sizeof port);
    limit_descriptors(32);
    MUST(try_join(NULL, "root=127.0.0.1:%d rank=%d size=2", port, me.rank));
    greet_everyone();
    MUST(leave_our_job());
}
