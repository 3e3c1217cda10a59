/* Ranks that come late, and ranks that leave at once or beside peers that no longer answer. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/tasks.h"
#include "support/victim.h"
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

enum { NOTES = 200 };

/* Each rank sends as soon as it has a peer's address, which is long before that peer first makes progress. */
static void start_late(void)
{
    const int *gap_ms = me.plan->data;
    int turn = (me.rank * 3 + 2) % me.ranks;
    step_for(NULL, turn * *gap_ms);
    open_module(NULL);
    struct inbox *inbox = open_inbox();
    for (int rank = 0; rank < me.ranks; rank++)
        MUST(try_note(&(struct stream){me.context, add_rank(rank), .id = me.rank}, 0));
    step_for(NULL, turn * *gap_ms);
    for (int rank = 0; rank < me.ranks; rank++)
        send_notes(&(struct stream){me.context, me.peers[rank], .id = me.rank, .sent = 1}, NOTES - 1);
    MUST(btl_flush(me.context, NULL));
    UNTIL(inbox->total == (unsigned)me.ranks * NOTES);
}

Test(start, in_any_order_with_all_sending_to_all)
{
    RUN_RANKS(start_late, .ranks = 5, .start = START_BARE, .data = &(int){20});
}

Test(slow_start, seconds_apart)
{
    RUN_RANKS(start_late, .ranks = 4, .start = START_BARE, .data = &(int){1200});
}

static void break_own_connections(void)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct sockaddr_in peer = {0};
        if (getpeername(descriptor, (void *)&peer, &(socklen_t){sizeof peer}) == 0 && peer.sin_family == AF_INET)
            shutdown(descriptor, SHUT_WR);
    }
}

/* The tcp provider now and then breaks a new connection by itself, when two peers connect to each other at once. */
RANKS_TEST(start, a_connection_that_breaks_under_the_first_hello_is_made_again, .ranks = 2)
{
    if (link_is_shimmed() || !(link_is("tcp") || link_is("rxm")))
        SKIP("only tcp and rxm make a connection before they take the first packet");
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, me.next, .id = 0};
    if (me.rank == 0)
        MUST(try_note(&stream, 0));
    quiet_barrier();
    if (me.rank == 1) {
        UNTIL(inbox->total == NOTES);
        return;
    }
    poll_provider_for(100);
    break_own_connections();
    send_notes(&stream, NOTES - 1);
    MUST(btl_flush(me.context, NULL));
}

RANKS_TEST(ending, senders_that_close_and_exit_at_once_lose_nothing, .ranks = 5, .victims = ~RANK_BIT(0))
{
    if (me.rank > 0) {
        send_notes(&(struct stream){me.context, me.peers[0], .id = me.rank, .size = 8 << me.rank}, NOTES);
        MUST(close_module());
        _Exit(0);
    }
    struct inbox *inbox = open_inbox();
    struct errors *errors = record_errors();
    while (errors->goodbyes < me.ranks - 1 && !errors->count) {
        step(me.context);
        step_for(NULL, 1);
    }
    CHECK_THAT(!errors->count, "%s", errors->text);
    CHECK_EQ(inbox->total, (me.ranks - 1) * NOTES);
}

/* Rank 1 closes its module before or after rank 0 first sends to it. Its process lives on, so rank 0 cannot learn of
 * the close from its pid. */
static void send_to_one_that_closes(void)
{
    const bool *reaches_first = me.plan->data;
    struct stream stream = {me.context, me.next, .id = 0};
    if (me.rank == 0 && *reaches_first)
        MUST(try_note(&stream, 0));
    quiet_barrier();
    if (me.rank == 1)
        close_unheard();
    quiet_barrier();
    if (me.rank == 0) {
        int status = try_note(&stream, 0);
        status = status < 0 ? status : btl_flush(me.context, NULL);
        CHECK_THAT(status == -ESHUTDOWN || status == -ECONNRESET, "the loss gave %d", status);
        CHECK_EQ(btl_endpoint_status(me.next), status);
        close_module();
    }
    quiet_barrier();
}

Test(ending, a_peer_that_closes_before_it_hears_of_us_is_found_out)
{
    RUN_RANKS(send_to_one_that_closes, .data = &(bool){false});
    RUN_RANKS(send_to_one_that_closes, .data = &(bool){false}, .with_fabric = true);
    RUN_RANKS(send_to_one_that_closes, .data = &(bool){true});
}

/* Gives rank 0 a channel to each other rank, and returns only there. The ranks below `first_awake` make no more calls
 * of the library. */
static void connect_to_all(int first_awake)
{
    MUST(btl_set_handler(me.module, NOTE_TAG, take_note, (struct inbox *)me.scratch + me.rank));
    for (int rank = 1; me.rank == 0 && rank < me.ranks; rank++)
        send_notes(&(struct stream){me.context, me.peers[rank], .id = 0}, 1);
    MUST(btl_flush(me.context, NULL));
    barrier();
    quiet_barrier();
    if (me.rank >= first_awake)
        serve_for_ever();
    if (me.rank > 0)
        sleep_for_ever();
}

RANKS_TEST(ending, close_names_the_dead_and_the_stopped_and_serves_the_living, .ranks = 4, .victims = ~RANK_BIT(0),
           .start = START_BARE)
{
    char timeout[32];
    double limit = 0.5 * slowness();
    snprintf(timeout, sizeof timeout, "close_timeout=%dms", (int)(limit * 1000));
    open_module(timeout);
    for (int rank = 0; rank < me.ranks; rank++)
        add_rank(rank);
    connect_to_all(3);
    record_errors();
    stop_rank(1);
    for (int rank = 1; rank < me.ranks; rank++)
        send_notes(&(struct stream){me.context, me.peers[rank], .sent = 1}, NOTES);
    kill_rank(2);

    double start = now();
    CHECK(close_module() < 0);
    CHECK(now() - start < 4 * limit);
    CHECK(strstr(btl_last_error(), "proc 1") && strstr(btl_last_error(), "proc 2"));
    QUIETLY_UNTIL(((struct inbox *)me.scratch)[3].total == NOTES + 1);
}

RANKS_TEST(ending, close_gives_up_a_get_whose_answer_has_stopped_halfway, .ranks = 2, .victims = RANK_BIT(1),
           .params = "close_timeout=100ms")
{
    enum { SIZE = 64 << 20 };
    if (!link_is("tcp") && !link_is("rxm"))
        SKIP("only the TCP providers take an answer bit by bit");
    struct exposed exposed = expose(SIZE, BTL_READ, HEAP_MEMORY);
    exposed.memory[0] = exposed.memory[SIZE - 1] = 1;
    warm_up();
    if (me.rank == 1)
        serve_for_ever();
    struct btl_completion done = {0};
    char *buffer = calloc(1, SIZE);
    RETRY(btl_get(me.context, me.next, buffer, SIZE, exposed.next->address, exposed.next->key, 0, &done));
    UNTIL(buffer[0]);
    stop_rank(1);
    close_module();
    CHECK(btl_done(&done));
    /* The get may have finished before the timeout, under the shim or with a quick peer. */
    CHECK_THAT(done.status == -ETIMEDOUT || (done.status == 0 && buffer[SIZE - 1]), "the get gave %d", done.status);
    free(buffer);
    free(exposed.memory);
    free(exposed.remotes);
}

/* Close waits a while for each peer to answer its goodbye. With silent peers, its duration shows how many it waits for
 * at once. */
RANKS_TEST(ending, close_parts_from_no_more_than_close_parallel_peers_at_once, .ranks = 6, .victims = ~RANK_BIT(0),
           .params = "close_parallel=2", .silent = ~RANK_BIT(0))
{
    connect_to_all(me.ranks);
    double start = now();
    MUST(close_module());
    CHECK_THAT(now() - start >= 3 * 0.05, "five silent peers were not waited for in three rounds");
}

RANKS_TEST(ending, a_proc_is_deleted_and_added_again_and_again_under_traffic, .ranks = 2)
{
    struct remote remotes[2], mine = accept_tasks(HEAP_MEMORY);
    struct inbox *inbox = open_inbox();
    struct stream stream = {me.context, .id = 0};
    allgather(&mine, remotes, sizeof mine);
    struct tasks *tasks = new_tasks(NULL, &remotes[!me.rank]);
    for (int round = 0; round < 5 * TASK_KINDS; round++) {
        stream.endpoint = tasks->peer = add_rank(!me.rank);
        send_notes(&stream, NOTES);
        RETRY(try_task(tasks, round % TASK_KINDS));
        MUST(btl_delete_procs(me.module, 1, &tasks->peer, NULL));
        step(me.context);
    }
    MUST(btl_flush(me.context, NULL));
    CHECK_EQ(wait_for_tasks(tasks, 0), 0);
    check_each_completed_once(tasks);
    UNTIL(inbox->total == stream.sent);
    free_tasks(tasks);
}

RANKS_TEST(ending, a_deleted_proc_that_dies_fails_what_was_in_flight, .victims = RANK_BIT(1), .silent = RANK_BIT(1))
{
    connect_to_all(2);
    struct errors *errors = record_errors();
    struct tasks *tasks = new_tasks(me.next, &(struct remote){0});
    RETRY(try_task(tasks, TASK_SEND));
    RETRY(try_task(tasks, TASK_LARGE_SEND));
    MUST(btl_delete_procs(me.module, 1, &tasks->peer, NULL));
    kill_rank(1);
    CHECK_EQ(wait_for_tasks(tasks, -ECONNRESET), 2);
    UNTIL(errors->count == 1 && holdings().endpoints == 1);
    check_each_completed_once(tasks);
    free_tasks(tasks);
}
