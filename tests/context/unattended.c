/* Messages and transfers that were accepted move on while the program sleeps or computes. A failure here is a hang. */
#include "unattended.h"
#include "support/hosts.h"
#include "support/notes.h"
#include <stdlib.h>

enum { BURST = 10, TAG = 7, LARGE = 4 << 20 };

/* Rank 0 sends a burst, of which all but the first are packed, and computes until rank 1 has it. */
static void send_burst_and_compute(btl_context *context)
{
    atomic_bool *has_come = me.scratch;
    struct inbox *inbox = open_inbox();
    quiet_barrier();
    if (me.rank == 0) {
        send_notes(&(struct stream){.context = context, .endpoint = me.next}, BURST);
        COMPUTE_UNTIL(*has_come);
    } else {
        UNTIL(inbox->total == BURST);
        *has_come = true;
    }
}

RANKS_TEST(threads_unattended, packed_messages_leave, .ranks = 2)
{
    warm_up();
    send_burst_and_compute(me.context);
}

RANKS_TEST(threads_unattended, messages_leave_before_any_contact, .ranks = 2)
{
    send_burst_and_compute(me.context);
}

RANKS_TEST(threads_unattended, messages_leave_a_module_of_one_thread, .flags = BTL_OPEN_ONE_THREAD)
{
    warm_up();
    send_burst_and_compute(me.context);
}

RANKS_TEST(threads_unattended, messages_leave_a_private_context, .ranks = 2)
{
    btl_context *context;
    MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &context));
    send_burst_and_compute(context);
    MUST(btl_context_destroy(context));
}

RANKS_TEST(threads_unattended, a_first_contact_needs_neither_side, .ranks = 2)
{
    struct exposed exposed = expose(sizeof(uint64_t), ALL_ACCESS, HEAP_MEMORY);
    static const uint64_t one = 1;
    quiet_barrier();
    MUST(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, NULL, exposed.next->address, exposed.next->key, 0,
                    NULL));
    QUIETLY_UNTIL(has_become(exposed.memory, &one, sizeof one));
    quiet_barrier();
    withdraw(&exposed);
}

/* ThreadSanitizer lets no rank on a host start a thread, so this suite is not among its own. */
HOSTS_TEST(unattended, what_a_reset_has_lost_is_resent, TWO_HOSTS, .ranks = 2)
{
    struct inbox *inbox = open_inbox();
    warm_up();
    if (me.rank == 0) {
        set_firewall(1, FIREWALL_DROPS);
        send_notes(&(struct stream){.context = me.context, .endpoint = me.next}, BURST);
        MUST(btl_push(me.context));
        CHECK(reset_connections(0) > 0);
        set_firewall(1, FIREWALL_OPEN);
    } else {
        UNTIL(inbox->total == BURST);
    }
    quiet_barrier();
    CHECK(me.rank == 1 || counters_of(me.module).packets_resent > 0);
}

static void take_large(const struct btl_message *message, void *count)
{
    CHECK_EQ(message->size, LARGE);
    CHECK_PATTERN(message->data, LARGE, 1);
    count_message(message, count);
}

/* The plan's data names the rank that makes no call once the message is posted. */
static void send_large_active_message(void)
{
    bool is_away = me.rank == *(const int *)me.plan->data;
    struct btl_completion sent = {0};
    atomic_int count = 0;
    void *data = new_pattern(LARGE, 1);
    MUST(btl_set_handler(me.module, TAG, take_large, &count));
    quiet_barrier();
    if (me.rank == 0)
        MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, data, LARGE, 0, &sent));
    for (int round = 0; round < 2; round++) {
        if (round == is_away)
            UNTIL(me.rank == 0 ? btl_done(&sent) : count == 1);
        quiet_barrier();
    }
    CHECK_EQ(sent.status, 0);
    free(data);
}

Test(threads_unattended, a_large_active_message_needs_no_sender)
{
    RUN_RANKS(send_large_active_message, .data = &(int){0});
}

Test(threads_unattended, a_large_active_message_needs_no_receiver)
{
    RUN_RANKS(send_large_active_message, .data = &(int){1});
}

static void keep_payload(const struct btl_message *message, void *payload)
{
    *(btl_payload **)payload = message->payload;
}

RANKS_TEST(threads_unattended, a_fetch_needs_neither_side, .ranks = 2)
{
    struct btl_completion done = {0};
    btl_payload *payload = NULL;
    void *data = new_pattern(LARGE, 1), *buffer = new_zeroed(LARGE);
    MUST(btl_set_announce_handler(me.module, TAG, keep_payload, (void *)&payload));
    quiet_barrier();
    if (me.rank == 0) {
        MUST(btl_send_any(me.context, me.next, TAG, NULL, 0, data, LARGE, 0, &done));
    } else {
        UNTIL(payload);
        MUST(btl_fetch(payload, buffer, LARGE, &done));
        QUIETLY_UNTIL(has_become(buffer, data, LARGE));
    }
    quiet_barrier();
    MUST(btl_wait(me.context, &done, -1));
    free(data);
    free(buffer);
}

/* Each rank posts a receive and a send, in the plan's order, and computes until the message is in its buffer. */
static void exchange_large_tagged_messages(void)
{
    bool receives_first = *(const bool *)me.plan->data;
    btl_context *context = btl_tag_context(me.module);
    struct btl_completion done = {0};
    void *data = new_pattern(LARGE, 1), *buffer = new_zeroed(LARGE);
    for (int round = 0; round < 2; round++) {
        if (round == receives_first)
            MUST(btl_tag_send(context, me.next, TAG, data, LARGE, 0, &done));
        else
            MUST(btl_tag_receive(context, me.next, TAG, UINT64_MAX, buffer, LARGE, NULL, 0, &done));
        quiet_barrier();
        step_for(NULL, 20);
    }
    COMPUTE_UNTIL(has_become(buffer, data, LARGE));
    quiet_barrier();
    MUST(btl_wait(context, &done, -1));
    free(data);
    free(buffer);
}

Test(threads_unattended, a_large_tagged_message_needs_neither_side)
{
    RUN_RANKS(exchange_large_tagged_messages, .data = &(bool){true});
}

Test(threads_unattended, a_large_tagged_message_that_came_early_needs_neither_side)
{
    RUN_RANKS(exchange_large_tagged_messages, .data = &(bool){false});
}

static void use_target(const struct remote *remote)
{
    void *data = new_pattern(LARGE, 1), *back = new_zeroed(LARGE);
    for (uint64_t round = 0, one = 1, before; round < BURST; round++) {
        RETRY(btl_atomic(me.context, me.next, BTL_ADD, BTL_UINT64, &one, &before, remote->address + LARGE, remote->key,
                         0, NULL));
        MUST(btl_flush(me.context, me.next));
        CHECK_EQ(before, round);
    }
    for (size_t size = 4; size <= LARGE; size *= 32) {
        RETRY(btl_put(me.context, me.next, data, size, remote->address, remote->key, 0, NULL));
        MUST(btl_flush(me.context, me.next));
        RETRY(btl_get(me.context, me.next, back, size, remote->address, remote->key, 0, NULL));
        MUST(btl_flush(me.context, me.next));
        CHECK_PATTERN(back, size, 1);
    }
    free(data);
    free(back);
}

/* Rank 1 takes the step that is given, if any, and then computes while rank 0 uses its memory. */
static void serve_while_computing(void (*last_step)(void))
{
    atomic_bool *is_over = me.scratch;
    struct exposed exposed = expose(LARGE + sizeof(uint64_t), ALL_ACCESS, HEAP_MEMORY);
    if (me.rank == 1 && last_step)
        last_step();
    quiet_barrier();
    if (me.rank == 0) {
        use_target(exposed.next);
        *is_over = true;
    }
    COMPUTE_UNTIL(*is_over);
    withdraw(&exposed);
}

RANKS_TEST(threads_unattended, a_target_serves_puts_gets_and_atomics, .ranks = 2)
{
    serve_while_computing(NULL);
}

RANKS_TEST(threads_unattended, a_target_of_one_thread_serves, .flags = BTL_OPEN_ONE_THREAD)
{
    serve_while_computing(NULL);
}

RANKS_TEST(threads_unattended, a_target_serves_on_receivers_that_no_thread_has_used, .params = "receivers=3")
{
    serve_while_computing(NULL);
}

static void arm(void)
{
    UNTIL(btl_arm(me.context) == 0);
}

RANKS_TEST(threads_unattended, a_target_serves_after_arming_its_descriptor, .ranks = 2)
{
    serve_while_computing(arm);
}

RANKS_TEST(threads_unattended, a_target_serves_on_the_one_core_of_all_ranks, .start = START_BARE)
{
    share_one_core();
    open_module(NULL);
    add_rank(!me.rank);
    serve_while_computing(NULL);
}
