/* A peer is killed or stopped at each kind of moment, while a third rank looks on. */
#include "support/inside.h"
#include "support/notes.h"
#include "support/shell.h"
#include "support/tasks.h"
#include "support/victim.h"
#include <signal.h>
#include <string.h>

enum { SURVIVOR, VICTIM, BYSTANDER };
enum moment { BEFORE_CONTACT, WHEN_IDLE, MID_FLOOD, MID_GET, MID_RENDEZVOUS };
enum { LARGE_TAG = 11, REQUESTS = 4, FLOOD = 2000, NOTES = 100, TIMEOUT_MS = 50 };

struct fate {
    int signal;
    enum moment moment;
    bool remote; /* the victim seems to be on another host, so only the network gives evidence */
};

struct shared {
    struct remote remote;
    atomic_bool halt, between_calls;
};

struct rendezvous_requests {
    btl_payload *payloads[REQUESTS];
    int count;
};

static void keep_request(const struct btl_message *message, void *data)
{
    struct rendezvous_requests *requests = data;
    requests->payloads[requests->count++] = message->payload;
}

static void send_large_messages(btl_endpoint *peer, const void *payload)
{
    for (int i = 0; i < REQUESTS; i++)
        RETRY(btl_send_any(me.context, peer, LARGE_TAG, NULL, 0, payload, TASK_SIZE, 0, NULL));
}

static _Noreturn void be_victim(const struct fate *fate, struct shared *shared)
{
    static char payload[TASK_SIZE];
    struct stream stream = {me.context, me.peers[SURVIVOR], .id = VICTIM};
    if (fate->moment == MID_RENDEZVOUS)
        send_large_messages(me.peers[SURVIVOR], payload);
    for (; !shared->halt; serve())
        for (int i = 0; fate->moment == MID_FLOOD && i < NOTES; i++)
            try_note(&stream, 0);
    shared->between_calls = true;
    sleep_for_ever();
}

/* On shm the victim is halted between calls; see skip_if_halting_hangs_provider. */
static void halt_victim(const struct fate *fate, struct shared *shared)
{
    if (link_is("shm")) {
        shared->halt = true;
        QUIETLY_UNTIL(shared->between_calls);
    }
    if (fate->signal == SIGSTOP)
        stop_rank(VICTIM);
    else if (fate->remote)
        kill_remote_rank(VICTIM);
    else
        kill_rank(VICTIM);
}

static void lead_up_to(enum moment moment, struct tasks *tasks, const struct inbox *inbox,
                       struct rendezvous_requests *requests)
{
    struct stream stream = {me.context, tasks->peer, .id = SURVIVOR};
    if (moment == BEFORE_CONTACT)
        return;
    send_notes(&stream, 1);
    MUST(btl_flush(me.context, NULL));
    if (moment == MID_FLOOD) {
        while (inbox->total < FLOOD || stream.sent < FLOOD) {
            send_notes(&stream, NOTES);
            step(me.context);
        }
    } else if (moment == MID_GET) {
        for (int i = 0; i < MAX_TASKS / 2; i++)
            RETRY(try_task(tasks, TASK_GET));
    } else if (moment == MID_RENDEZVOUS) {
        send_large_messages(tasks->peer, tasks->source);
        UNTIL(requests->count == REQUESTS);
        while (requests->count > REQUESTS / 2)
            MUST(try_fetch(tasks, requests->payloads[--requests->count], TASK_SIZE));
    }
}

/* Posts one task of each kind. A call may already find that the peer has gone; returns how many did. */
static size_t post_one_of_each(struct tasks *tasks, int status)
{
    size_t refused = 0;
    for (enum task_kind kind = 0; kind < TASK_KINDS; kind++) {
        int result;
        UNTIL((result = try_task(tasks, kind)) != -EAGAIN);
        CHECK_THAT(result == 0 || result == status, "a task of kind %d was refused with %d", kind, result);
        refused += result != 0;
    }
    return refused;
}

static void check_calls_fail_at_once(struct tasks *tasks, struct rendezvous_requests *requests, int status)
{
    REFUSED(btl_endpoint_status(tasks->peer), status, "proc 1");
    for (enum task_kind kind = 0; kind < TASK_KINDS; kind++)
        REFUSED(try_task(tasks, kind), status, "proc 1");
    REFUSED(btl_flush(me.context, tasks->peer), status, "proc 1");
    while (requests->count)
        REFUSED(try_fetch(tasks, requests->payloads[--requests->count], TASK_SIZE), status, "proc 1");
}

static void check_bystander_answers(const struct inbox *inbox)
{
    struct stream stream = {me.context, me.peers[BYSTANDER], .id = SURVIVOR};
    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, me.peers[BYSTANDER]));
    UNTIL(inbox->next[BYSTANDER] == NOTES);
}

static bool holds_only_the_bystander(void)
{
    struct holdings held = holdings();
    return held.channels == 1 && held.endpoints == 2 && held.operations == 0 && held.fragments == 0;
}

static void survive(const struct fate *fate, struct shared *shared, const struct inbox *inbox,
                    struct rendezvous_requests *requests)
{
    int status = fate->signal == SIGKILL ? -ECONNRESET : -ETIMEDOUT;
    struct errors *errors = record_errors();
    struct tasks *tasks = new_tasks(me.peers[VICTIM], &shared->remote);
    lead_up_to(fate->moment, tasks, inbox, requests);
    halt_victim(fate, shared);
    set_peer_timeout(fate->signal == SIGSTOP ? TIMEOUT_MS : 0);
    if (fate->moment == WHEN_IDLE && fate->signal == SIGKILL) {
        /* The death of a peer on this host is noticed even if nothing is expected of it. A remote peer's needs
         * btl_expect. */
        MUST(btl_expect(me.context, tasks->peer, fate->remote));
        UNTIL(errors->count);
    }
    size_t refused = post_one_of_each(tasks, status);
    CHECK(refused + wait_for_tasks(tasks, status) > 0);

    UNTIL(errors->count);
    CHECK_EQ(errors->status, status);
    CHECK(errors->proc == VICTIM && errors->peer_lost);
    CHECK_CONTAINS(errors->text, "proc 1");
    check_calls_fail_at_once(tasks, requests, status);
    set_peer_timeout(0);
    check_bystander_answers(inbox);

    /* A provider releases the buffers that it holds when the connection ends. shm has no connection, and neither has
     * the shim before first contact. */
    bool lets_go = !link_is("shm") && !(link_is_shimmed() && fate->moment == BEFORE_CONTACT);
    if (!rank_ended(VICTIM))
        kill_rank(VICTIM);
    MUST(btl_delete_procs(me.module, 1, &tasks->peer, NULL));
    UNTIL(!lets_go || (holds_only_the_bystander() && !pending_tasks(tasks)));
    CHECK_EQ(errors->count, 1);
    CHECK_EQ(counters_of(me.module).peers_failed, 1);
    MUST(close_module());
    check_each_completed_once(tasks);
    free_tasks(tasks);
}

static void look_on(const struct inbox *inbox)
{
    struct stream stream = {me.context, me.peers[SURVIVOR], .id = BYSTANDER};
    UNTIL(inbox->total == NOTES);
    send_notes(&stream, NOTES);
    MUST(btl_flush(me.context, NULL));
}

static void meet_fate(void)
{
    const struct fate *fate = me.plan->data;
    struct shared *shared = me.scratch;
    struct rendezvous_requests requests = {0};
    if (me.rank == VICTIM && fate->remote)
        leave_host();
    open_module(NULL);
    for (int rank = 0; rank < me.ranks; rank++)
        add_rank(rank);
    struct inbox *inbox = open_inbox();
    MUST(btl_set_announce_handler(me.module, LARGE_TAG, keep_request, &requests));
    if (me.rank == VICTIM)
        shared->remote = accept_tasks(HEAP_MEMORY);
    quiet_barrier();

    if (me.rank == VICTIM)
        be_victim(fate, shared);
    else if (me.rank == BYSTANDER)
        look_on(inbox);
    else
        survive(fate, shared, inbox, &requests);
}

#define FATE(suite, name, ...)                                                             \
    Test(suite, name)                                                                      \
    {                                                                                      \
        RUN_RANKS(meet_fate, .ranks = 3, .start = START_BARE, .victims = RANK_BIT(VICTIM), \
                  .data = &(struct fate){__VA_ARGS__});                                    \
    }

#define FATES(suite, signal, remote)                            \
    FATE(suite, before_contact, signal, BEFORE_CONTACT, remote) \
    FATE(suite, when_idle, signal, WHEN_IDLE, remote)           \
    FATE(suite, mid_flood, signal, MID_FLOOD, remote)           \
    FATE(suite, mid_get, signal, MID_GET, remote)               \
    FATE(suite, mid_rendezvous, signal, MID_RENDEZVOUS, remote)

FATES(killed, SIGKILL, false)
FATES(killed_on_another_host, SIGKILL, true)
FATES(stopped, SIGSTOP, false)

static void delete_the_lost(const struct btl_error *error, void *deleted)
{
    if (error->proc == VICTIM) {
        MUST(btl_delete_procs(me.module, 1, &error->endpoint, NULL));
        *(bool *)deleted = true;
    }
}

/* If the flush used the endpoint after its deletion, ASan would report it. */
RANKS_TEST(death, a_flush_outlives_an_error_handler_that_deletes_its_endpoint, .victims = RANK_BIT(VICTIM),
           .silent = RANK_BIT(VICTIM))
{
    static bool deleted;
    warm_up();
    quiet_barrier();
    if (me.rank == VICTIM)
        sleep_for_ever();
    MUST(btl_set_error_handler(me.module, delete_the_lost, &deleted));
    MUST(btl_send(me.context, me.next, LARGE_TAG, "x", 1, 0));
    kill_rank(VICTIM);
    REFUSED(btl_module_flush(me.module, me.next), -ECONNRESET, "proc 1");
    UNTIL(deleted);
}

RANKS_TEST(death, progress_names_all_that_died_since_it_last_returned, .ranks = 3, .victims = RANK_BIT(1) | RANK_BIT(2))
{
    warm_up();
    quiet_barrier();
    if (me.rank != SURVIVOR)
        sleep_for_ever();
    struct btl_completion never = {0};
    MUST(btl_set_error_handler(me.module, NULL, NULL));
    kill_rank(1);
    kill_rank(2);
    MUST(btl_hold(me.context, &never));
    while (!btl_endpoint_status(me.peers[1]) || !btl_endpoint_status(me.peers[2]))
        CHECK_EQ(btl_wait(me.context, &never, 10), -ETIME);
    MUST(btl_release(me.context, &never));
    REFUSED(btl_progress(me.context), -ECONNRESET, "proc 1");
    CHECK(strstr(btl_last_error(), "proc 2"));
    MUST(btl_progress(me.context));
}
