/* A proc restarts. Rank 1 plays its first life, and rank 2 its second. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/shell.h"
#include "support/victim.h"
#include <string.h>

enum { SERVER, FIRST_LIFE, SECOND_LIFE, NOTES = 50 };

struct shared {
    atomic_bool second_may_start, first_may_go_on, first_was_told;
    atomic_int exchanged;
    atomic_size_t address_size;
    char address[MAX_SHARE];
};

/* Each life sends a stream of its own, and is sent one. */
static void exchange_notes(btl_endpoint *peer, const struct inbox *inbox, int life)
{
    send_notes(&(struct stream){me.context, peer, .id = life}, NOTES);
    MUST(btl_flush(me.context, peer));
    UNTIL(inbox->next[life] == NOTES);
}

static void live_again(struct shared *shared)
{
    struct btl_address address;
    quiet_barrier();
    QUIETLY_UNTIL(shared->second_may_start);
    MUST(open_with(NULL, BTL_OPEN_PROC, FIRST_LIFE, &me.module));
    me.context = btl_context_current(me.module);
    struct inbox *inbox = open_inbox();
    MUST(btl_get_address(me.module, &address));
    memcpy(shared->address, address.bytes, address.size);
    shared->address_size = address.size;
    exchange_notes(add_rank(SERVER), inbox, SECOND_LIFE);
}

/* Has the server and the first life exchange notes. Afterwards the first life is outside the library. */
static struct inbox *live_first(struct shared *shared)
{
    open_module(NULL);
    struct inbox *inbox = open_inbox();
    exchange_notes(add_rank(!me.rank), inbox, FIRST_LIFE);
    shared->exchanged++;
    UNTIL(shared->exchanged == 2);
    quiet_barrier();
    return inbox;
}

static void meet_second_life(struct shared *shared, const struct inbox *inbox)
{
    btl_endpoint *endpoint;
    shared->second_may_start = true;
    QUIETLY_UNTIL(shared->address_size);
    MUST(btl_add_procs(me.module, 1, &(struct btl_address){shared->address, shared->address_size}, &endpoint, NULL));
    CHECK(endpoint != me.peers[FIRST_LIFE]);
    exchange_notes(endpoint, inbox, SECOND_LIFE);
    CHECK_EQ(btl_endpoint_status(me.peers[FIRST_LIFE]), -ECONNRESET);
}

#define TWO_LIVES .ranks = 3, .start = START_BARE, .victims = RANK_BIT(FIRST_LIFE)

RANKS_TEST(restart, after_a_kill_the_proc_is_added_again, TWO_LIVES)
{
    if (me.rank == SECOND_LIFE) {
        live_again(me.scratch);
        return;
    }
    struct inbox *inbox = live_first(me.scratch);
    if (me.rank == FIRST_LIFE)
        sleep_for_ever();
    struct errors *errors = record_errors();
    kill_rank(FIRST_LIFE);
    UNTIL(errors->count);
    meet_second_life(me.scratch, inbox);
    MUST(btl_delete_procs(me.module, 1, &me.peers[FIRST_LIFE], NULL));
    UNTIL(holdings().endpoints == 2);
    CHECK_EQ(errors->count, 1);
}

RANKS_TEST(restart, packets_of_the_earlier_life_are_dropped, TWO_LIVES)
{
    struct shared *shared = me.scratch;
    if (me.rank == SECOND_LIFE) {
        live_again(shared);
        return;
    }
    struct inbox *inbox = live_first(me.scratch);
    struct errors *errors = record_errors();
    if (me.rank == FIRST_LIFE) {
        QUIETLY_UNTIL(shared->first_may_go_on);
        /* Where the server closes its connection, the first life may have been told already. */
        int status = try_note(&(struct stream){me.context, me.peers[SERVER], .id = FIRST_LIFE, .sent = NOTES}, 0);
        REFUSED(status < 0 ? status : btl_flush(me.context, NULL), -ECONNRESET, "proc 0");
        shared->first_was_told = true;
        return;
    }
    /* A reset may swallow the late note, but not also the probe whose refusal tells the first life. */
    uint64_t dropped = counters_of(me.module).packets_dropped;
    meet_second_life(shared, inbox);
    UNTIL(errors->count);
    CHECK_CONTAINS(errors->text, "restarted");
    shared->first_may_go_on = true;
    UNTIL(shared->first_was_told);
    CHECK_EQ(inbox->next[FIRST_LIFE], NOTES);
    CHECK(counters_of(me.module).packets_dropped > dropped);
    CHECK_EQ(errors->count, 1);
}
