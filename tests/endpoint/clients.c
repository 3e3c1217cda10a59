/* A server whose clients are strangers, and come and go. */
#include "support/emulator.h"
#include "support/inside.h"
#include "support/victim.h"

enum { SERVER, ASK_TAG = 1, ANSWER_TAG };

static void answer(const struct btl_message *request, void *count)
{
    MUST(btl_reply(request, ANSWER_TAG, NULL, 0, request->data, request->size, 0));
    ++*(atomic_int *)count;
}

/* Opens a module with a random proc and calls the server. Returns 0 if the server answered, or else the error. */
static int call_server(void)
{
    static atomic_int answers;
    answers = 0;
    MUST(open_with(NULL, 0, 0, &me.module));
    me.context = btl_context_current(me.module);
    record_errors();
    MUST(btl_set_handler(me.module, ANSWER_TAG, count_message, &answers));
    btl_endpoint *server = add_rank(SERVER);
    RETRY(btl_send(me.context, server, ASK_TAG, "?", 1, 0));
    UNTIL(answers || btl_endpoint_status(server));
    return btl_endpoint_status(server);
}

static void be_client(void)
{
    MUST(call_server());
    MUST(close_module());
}

static void serve_clients(void)
{
    const int clients = *(const int *)me.plan->data;
    if (clients > 100)
        skip_under_qemu("gives no pages back");
    /* Clients start sooner if their parent has started libfabric. On verbs they must start it themselves, because a
     * child cannot use its parent's devices. */
    if (me.rank == SERVER || !link_is("verbs"))
        open_module(NULL);
    if (link_is("shm") && me.attributes.fabric_major < 2 && clients >= 256)
        SKIP("the shm provider of libfabric 1.x takes 256 peers in a module's life");
    if (me.rank != SERVER) {
        if (me.module)
            MUST(close_module());
        quiet_barrier();
        for (int i = 0; i < clients / (me.ranks - 1); i++)
            reap(spawn(be_client), 0);
        return;
    }
    atomic_int served = 0;
    struct errors *errors = record_errors();
    int descriptors = count_entries("/proc/self/fd");
    MUST(btl_set_handler(me.module, ASK_TAG, answer, &served));
    quiet_barrier();
    UNTIL(served >= clients / 4);
    size_t resident = resident_bytes();
    UNTIL(errors->goodbyes + errors->count == clients);
    CHECK_THAT(!errors->count, "%s", errors->text);
    UNTIL(holdings().endpoints == 1 && holdings().channels == 0);
    UNTIL(count_entries("/proc/self/fd") <= descriptors + 2);
    /* The local link gives a client's rings back a moment after it has gone. */
    UNTIL(sanitized() || resident_bytes() < resident + 2 * MIB);
}

Test(clients, leave_nothing_at_their_server)
{
    RUN_RANKS(serve_clients, .ranks = 3, .start = START_BARE, .data = &(int){8});
}

Test(slow_clients, two_thousand_leave_memory_and_descriptors_flat)
{
    RUN_RANKS(serve_clients, .ranks = 5, .start = START_BARE, .seconds = 300, .data = &(int){2000});
}

RANKS_TEST(clients, share_a_pool_and_a_cap_that_the_dead_give_back, .ranks = 5, .start = START_BARE,
           .params = "strangers=3 stranger_credits=10 credits=8", .victims = RANK_BIT(1) | RANK_BIT(2) | RANK_BIT(3))
{
    enum { CAP = 3, POOL = 10, LATECOMER = 4 };
    struct {
        atomic_int served, asleep;
        atomic_bool refused, has_room, admitted;
    } *shared = me.scratch;
    if (me.rank == LATECOMER) {
        QUIETLY_UNTIL(shared->asleep == CAP);
        REFUSED(call_server(), -ECONNREFUSED, "strangers");
        close_module();
        shared->refused = true;
        QUIETLY_UNTIL(shared->has_room);
        be_client();
        shared->admitted = true;
        return;
    }
    if (me.rank != SERVER) {
        MUST(call_server());
        shared->asleep++;
        sleep_for_ever();
    }
    open_module(NULL);
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, ASK_TAG, answer, &shared->served));
    UNTIL(shared->refused);
    CHECK_EQ(holdings().strangers, CAP);
    CHECK_EQ(holdings().credits_given, CAP + POOL);
    for (int rank = 1; rank <= CAP; rank++)
        kill_rank(rank);
    UNTIL(errors->count == CAP && holdings().stranger_credits == POOL);
    CHECK_EQ(holdings().strangers, 0);
    shared->has_room = true;
    UNTIL(shared->admitted);
    CHECK_EQ(shared->served, CAP + 1);
}
