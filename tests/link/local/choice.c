/* The choice between the local link and the fabric is made separately for each peer. */
#include "support/local_link.h"
#include "support/notes.h"
#include "support/output.h"
#include "support/shell.h"
#include "support/victim.h"
#include <sys/prctl.h>

#define TWO_LOCAL_AND_ONE_NOT .ranks = 3, .params = LOCAL, .rank_params[2] = "local=off", .with_fabric = true

RANKS_TEST(unit_local, one_job_mixes_both_links, TWO_LOCAL_AND_ONE_NOT)
{
    exchange_everything();
    for (int rank = 0; rank < me.ranks; rank++)
        CHECK_LINK(rank, rank == 2 || me.rank == 2 ? "fabric" : "local");
}

static void add_all(void)
{
    open_module(NULL);
    for (int rank = 0; rank < me.ranks; rank++)
        add_rank(rank);
}

RANKS_TEST(unit_local, a_peer_in_another_container_takes_the_fabric, .params = LOCAL, .start = START_BARE,
           .victims = RANK_BIT(1))
{
    if (me.rank == 1)
        leave_host();
    add_all();
    exchange_everything();
    CHECK_LINK(!me.rank, "fabric");
    barrier();
    if (me.rank == 1)
        serve_for_ever();
}

/* Rank 1 looks local, but its /proc/PID/fd is closed to rank 0. The other direction stays open. */
RANKS_TEST(unit_local, a_peer_that_cannot_be_attached_takes_the_fabric, .params = LOCAL, .start = START_BARE,
           .victims = RANK_BIT(1))
{
    drop_capabilities();
    CHECK_EQ(prctl(PR_SET_DUMPABLE, me.rank == 0), 0);
    add_all();
    exchange_everything();
    CHECK_LINK(!me.rank, me.rank == 0 ? "fabric" : "local");
    barrier();
    if (me.rank == 1)
        serve_for_ever();
}

/* What rank 1 does to itself, and what each rank must then log of the other. */
struct logged_choice {
    void (*prepare)(void);
    const char *words[2];
};

static void log_choice(void)
{
    const struct logged_choice *choice = me.plan->data;
    if (me.rank == 1 && choice->prepare)
        choice->prepare();
    drop_capabilities();
    catch_output();
    add_all();
    warm_up();
    const char *log = caught_output();
    CHECK_CONTAINS(log, me.rank ? "proc 0 takes the " : "proc 1 takes the ");
    CHECK_CONTAINS(log, choice->words[me.rank]);
    barrier();
    if (me.rank == 1)
        serve_for_ever();
}

static void forbid_dumps(void)
{
    CHECK_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
}

#define LOGS_CHOICE(name, second_params, ...)                                                                          \
    Test(unit_local_log, name)                                                                                         \
    {                                                                                                                  \
        RUN_RANKS(log_choice, .params = LOCAL " log_level=info", .rank_params[1] = second_params, .start = START_BARE, \
                  .victims = RANK_BIT(1), .data = &(struct logged_choice){__VA_ARGS__});                               \
    }

LOGS_CHOICE(names_the_local_link, NULL, .words = {"proc 1 takes the local link", "proc 0 takes the local link"})
LOGS_CHOICE(blames_the_parameter, "local=off",
            .words = {"on this host: it has no local link", "on this host: we have local=off"})
LOGS_CHOICE(blames_a_named_provider, "local=auto provider=tcp,net",
            .words = {"a provider named", "we have named a provider"})
LOGS_CHOICE(blames_a_container, NULL, leave_host, {"another pid namespace", "another pid namespace"})
LOGS_CHOICE(blames_the_permissions, NULL, forbid_dumps, {"not dumpable", "proc 0 takes the local link"})

static void add_on_both_links(void)
{
    enum { ADDS = 3000 };
    const enum memory *kind = me.plan->data;
    struct exposed exposed = expose(sizeof(uint64_t), ALL_ACCESS, *kind);
    const struct remote *counter = &exposed.remotes[0];
    atomic_uchar *seen = me.scratch;
    for (int i = 0; i < ADDS; i += 100) {
        uint64_t before[100];
        for (size_t j = 0; j < COUNT_OF(before); j++)
            RETRY(btl_atomic(me.context, me.peers[0], BTL_ADD, BTL_UINT64, &(uint64_t){1}, &before[j], counter->address,
                             counter->key, 0, NULL));
        MUST(btl_flush(me.context, NULL));
        for (size_t j = 0; j < COUNT_OF(before); j++)
            CHECK(before[j] < (uint64_t)me.ranks * ADDS && seen[before[j]]++ == 0);
        /* Keep the ranks in step, or those on the local link would finish before the others began. */
        barrier();
    }
    CHECK_LINK(0, me.rank == 2 ? "fabric" : "local");
    CHECK(me.rank != 0 || *(uint64_t *)exposed.memory == (uint64_t)me.ranks * ADDS);
    withdraw(&exposed);
}

Test(unit_local, atomics_are_atomic_across_links)
{
    RUN_RANKS(add_on_both_links, TWO_LOCAL_AND_ONE_NOT, .data = &(enum memory){ALLOCATED_MEMORY});
    RUN_RANKS(add_on_both_links, TWO_LOCAL_AND_ONE_NOT, .data = &(enum memory){HEAP_MEMORY});
}

Test(unit_local, atomics_are_atomic_across_links_where_the_provider_does_them)
{
    RUN_RANKS(add_on_both_links, .ranks = 3, .params = LOCAL " provider=tcp;ofi_rxm atomics=native",
              .rank_params[2] = "local=off", .data = &(enum memory){ALLOCATED_MEMORY});
}
