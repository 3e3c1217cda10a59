/* Adding and deleting procs, and promise 2: strangers are heard and can be answered. */
#include "support/harness.h"
#include "support/notes.h"
#include <stdlib.h>
#include <string.h>

enum { ASK = 1, ANSWER };

RANKS_TEST(endpoints, a_batch_has_a_result_for_each, .ranks = 3, .start = START_OPEN)
{
    struct btl_address cut = {address_of(1).bytes, address_of(1).size - 1};
    struct btl_address addresses[] = {address_of(0), cut, address_of(1), address_of(2), address_of(1)};
    btl_endpoint *endpoints[COUNT_OF(addresses)];
    int results[COUNT_OF(addresses)];
    REFUSED(btl_add_procs(me.module, COUNT_OF(addresses), addresses, endpoints, results), -EINVAL, "address");
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        CHECK_EQ(results[i], i == 1 ? -EINVAL : 0);
        CHECK_EQ(endpoints[i] == NULL, i == 1);
    }
    CHECK(endpoints[2] == endpoints[4]);
    CHECK(add_rank(0) == endpoints[0] && add_rank(1) == endpoints[2] && add_rank(2) == endpoints[3]);
    CHECK(me.peers[me.rank] == btl_self(me.module));
    for (int rank = 0; rank < me.ranks; rank++) {
        CHECK_EQ(btl_endpoint_proc(me.peers[rank]), rank);
        CHECK_EQ(btl_endpoint_status(me.peers[rank]), 0);
        CHECK(*btl_endpoint_data(me.peers[rank]) == NULL);
        *btl_endpoint_data(me.peers[rank]) = &results[rank];
        CHECK(*btl_endpoint_data(add_rank(rank)) == &results[rank]);
    }
    MUST(btl_add_procs(me.module, 0, addresses, endpoints, NULL));
    CHECK_EQ(counters_of(me.module).packets_sent, 0);
    warm_up();
}

RANKS_TEST(endpoints, damaged_addresses_are_refused, .start = START_OPEN)
{
    struct btl_address good = address_of(!me.rank);
    btl_endpoint *endpoint;
    for (size_t at = 0; at < good.size; at++) {
        /* The copy has exactly the size given, so that ASan sees a read past its end. */
        char *copy = new_zeroed(at);
        memcpy(copy, good.bytes, at);
        CHECK_EQ(btl_add_procs(me.module, 1, &(struct btl_address){copy, at}, &endpoint, NULL), -EINVAL);
        free(copy);

        copy = new_zeroed(good.size);
        memcpy(copy, good.bytes, good.size);
        copy[at] ^= 0x10;
        int status = btl_add_procs(me.module, 1, &(struct btl_address){copy, good.size}, &endpoint, NULL);
        CHECK_THAT(status == -EINVAL || status == -EPROTO, "a flip in byte %zu gave %d", at, status);
        free(copy);
    }
    add_rank(!me.rank);
    warm_up();
}

static void refuse_foreign(const char *params, const char *words)
{
    btl_module *foreign;
    btl_endpoint *endpoint;
    struct btl_address address;
    MUST(open_with(params, 0, 0, &foreign));
    MUST(btl_get_address(foreign, &address));
    REFUSED(btl_add_procs(me.module, 1, &address, &endpoint, NULL), -EPROTO, words);
    MUST(btl_close(foreign));
}

RANKS_TEST(endpoints, foreign_addresses_are_refused, .ranks = 1, .params = "max_eager=2k", .with_fabric = true)
{
    refuse_foreign("max_eager=1k", "max_eager");
    if (!link_is("verbs"))
        refuse_foreign(link_is("sockets") ? "max_eager=2k provider=tcp" : "max_eager=2k provider=sockets", "provider");
    warm_up();
}

RANKS_TEST(endpoints, deleting_an_unused_one_frees_it, .ranks = 2)
{
    uint64_t held = counters_of(me.module).endpoints;
    for (int round = 0; round < 300; round++) {
        btl_endpoint *batch[] = {btl_self(me.module), add_rank(!me.rank), NULL};
        int results[COUNT_OF(batch)];
        CHECK_EQ(btl_delete_procs(me.module, COUNT_OF(batch), batch, results), -EINVAL);
        CHECK(results[0] == -EINVAL && results[1] == 0 && results[2] == -EINVAL);
        UNTIL(counters_of(me.module).endpoints == held - 1);
    }
    add_rank(!me.rank);
    warm_up();
}

RANKS_TEST(endpoints, deleting_loses_nothing_in_flight, .params = "credits=2")
{
    enum { ROUNDS = 20, NOTES = 30 };
    struct exposed exposed = expose(MIB, BTL_WRITE, HEAP_MEMORY);
    struct inbox *inbox = open_inbox();
    struct stream stream = {.context = me.context, .size = 200};
    void *source = new_pattern(MIB, 1);
    barrier();
    for (int round = 0; round < ROUNDS; round++) {
        struct btl_completion done = {0};
        stream.endpoint = add_rank(!me.rank);
        RETRY(btl_put(me.context, me.next, source, MIB, exposed.next->address, exposed.next->key, 0, &done));
        send_notes(&stream, NOTES);
        MUST(btl_delete_procs(me.module, 1, &stream.endpoint, NULL));
        MUST(btl_wait(me.context, &done, -1));
    }
    UNTIL(inbox->total == ROUNDS * NOTES);
    barrier();
    CHECK_PATTERN(exposed.memory, MIB, 1);
    withdraw(&exposed);
    free(source);
}

RANKS_TEST(endpoints, a_restarted_proc_gets_a_new_one, .ranks = 2)
{
    char old_bytes[MAX_SHARE];
    struct btl_address old_address = {old_bytes, address_of(1).size};
    memcpy(old_bytes, address_of(1).bytes, old_address.size);
    btl_endpoint *old = me.next, *stale;
    warm_up();
    if (me.rank == 1) {
        MUST(close_module());
        open_module(NULL);
    }
    barrier();
    record_errors();
    add_rank(!me.rank);
    if (me.rank == 0) {
        CHECK(me.next != old);
        CHECK(btl_endpoint_status(old) < 0);
        CHECK_EQ(btl_send(me.context, old, ASK, "", 0, 0), btl_endpoint_status(old));
        CHECK_EQ(btl_add_procs(me.module, 1, &old_address, &stale, NULL), -ESTALE);
        MUST(btl_delete_procs(me.module, 1, &old, NULL));
    }
    warm_up();
}

static void answer_with_proc(const struct btl_message *message, void *data)
{
    (void)data;
    uint64_t proc = btl_endpoint_proc(message->source);
    CHECK_PATTERN(message->data, message->size, proc);
    MUST(btl_reply(message, ANSWER, NULL, 0, &proc, sizeof proc, 0));
}

static void take_own_proc(const struct btl_message *message, void *count)
{
    CHECK_EQ(*(const uint64_t *)message->data, me.rank);
    count_message(message, count);
}

static void ask_as_strangers(void)
{
    enum { QUESTIONS = 200 };
    atomic_int answers = 0;
    MUST(btl_set_handler(me.module, ASK, answer_with_proc, NULL));
    MUST(btl_set_handler(me.module, ANSWER, take_own_proc, &answers));
    uint64_t alone = counters_of(me.module).endpoints;
    barrier();
    if (me.rank == 0) {
        UNTIL(counters_of(me.module).messages_received == QUESTIONS * (me.ranks - 1U));
        CHECK_EQ(counters_of(me.module).endpoints, alone + me.ranks - 1);
        barrier();
        UNTIL(counters_of(me.module).endpoints == alone);
        return;
    }
    btl_endpoint *server = add_rank(0);
    void *data = new_pattern(MIB, me.rank);
    /* The very first message of one stranger is a large one. */
    for (int i = 0; i < QUESTIONS; i++)
        RETRY(btl_send_any(me.context, server, ASK, NULL, 0, data, i % 50 == me.rank - 1 ? MIB : (size_t)i, 0, NULL));
    UNTIL(answers == QUESTIONS);
    barrier();
    MUST(close_module());
    free(data);
}

Test(strangers, are_answered_and_forgotten_when_they_close)
{
    RUN_RANKS(ask_as_strangers, .ranks = 3, .start = START_OPEN);
}

Test(strangers, get_by_with_no_shared_credits)
{
    RUN_RANKS(ask_as_strangers, .ranks = 3, .start = START_OPEN, .params = "stranger_credits=0");
}

static void keep_source(const struct btl_message *message, void *kept)
{
    MUST(btl_endpoint_keep(message->source));
    *(btl_endpoint **)kept = message->source;
}

RANKS_TEST(strangers, can_be_kept_and_added_later, .start = START_OPEN)
{
    btl_endpoint *kept = NULL;
    struct inbox *inbox = open_inbox();
    MUST(btl_set_handler(me.module, ASK, keep_source, &kept));
    barrier();
    if (me.rank == 1) {
        add_rank(0);
        RETRY(btl_send(me.context, me.next, ASK, "", 0, 0));
        UNTIL(inbox->total == 100);
        barrier();
        MUST(close_module());
        return;
    }
    UNTIL(kept);
    struct stream stream = {.context = me.context, .endpoint = kept};
    send_notes(&stream, 50);
    CHECK(add_rank(1) == kept);
    send_notes(&stream, 50);
    MUST(btl_flush(me.context, kept));
    barrier();
    UNTIL(btl_endpoint_status(kept) == -ESHUTDOWN);
    CHECK_EQ(btl_endpoint_proc(kept), 1);
}

RANKS_TEST(strangers, beyond_the_cap_are_told_so, .ranks = 3, .start = START_OPEN, .params = "strangers=1")
{
    atomic_int arrived = 0;
    struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, ASK, count_message, &arrived));
    for (int turn = 1; turn < me.ranks; turn++) {
        barrier();
        if (me.rank != turn)
            continue;
        struct btl_completion done = {0};
        btl_endpoint *server = add_rank(0);
        RETRY(btl_sendv(me.context, server, ASK, NULL, 0, NULL, 0, 0, &done));
        CHECK_EQ(btl_wait(me.context, &done, -1), turn == 1 ? 0 : -ECONNREFUSED);
        UNTIL(errors->count == turn - 1 && btl_done(&done));
        CHECK_EQ(btl_endpoint_status(server), done.status);
        CHECK_EQ(btl_flush(me.context, server), done.status);
    }
    barrier();
    if (me.rank == 0) {
        UNTIL(arrived);
        CHECK_EQ(arrived, 1);
    }
}
