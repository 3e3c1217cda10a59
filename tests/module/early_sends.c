/* btl_connect with a completion: the endpoint that it gives at once, and a resolver that is slow. */
#include "support/inside.h"
#include "support/service.h"
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAG = 1, BURST = 100 };

#define CLIENT_AND_SERVER .ranks = 2, .start = START_OPEN

static atomic_int arrivals;
static atomic_bool resolver_may_answer;

__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

/* It stands in for the resolver for one name, which no real one is ever asked for. */
int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **places)
{
    bool is_slow = name && strcmp(name, "slow.invalid") == 0 && !(hints && (hints->ai_flags & AI_NUMERICHOST));
    while (is_slow && !resolver_may_answer)
        usleep(1000);
    return __real_getaddrinfo(is_slow ? "127.0.0.1" : name, service, hints, places);
}

static const char *slow_name(int port)
{
    static char text[32];
    snprintf(text, sizeof text, "slow.invalid:%d", port);
    return text;
}

static void take_in_order(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK_PATTERN(message->data, message->size, (uint64_t)arrivals++);
}

static void send_burst(btl_context *context, btl_endpoint *server, const void *large, struct btl_completion *sent)
{
    for (uint64_t i = 0; i < BURST; i++) {
        char data[100];
        fill_pattern(data, sizeof data, i);
        MUST(btl_send(context, server, TAG, data, sizeof data, BTL_QUEUE));
    }
    MUST(btl_send_any(context, server, TAG, NULL, 0, large, MIB, BTL_QUEUE, sent));
}

/* The resolver answers only after all has been posted, so nothing can have had the server's address. */
static void every_kind_queues(void)
{
    static const size_t sizes[] = {8, 20 * KIB, 3 * MIB};
    struct btl_completion done = {0};
    void *large = new_pattern(MIB, BURST), *tagged[COUNT_OF(sizes)];
    record_errors();
    MUST(btl_set_handler(me.module, TAG, take_in_order, NULL));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    struct btl_connection server = {.size = sizeof server};
    struct btl_tag_info info = {0};
    uint64_t answer = 0;
    if (me.rank == 1) {
        MUST(btl_connect(me.context, slow_name(port), &server, -1, &done));
        CHECK(btl_endpoint_proc(server.endpoint) == UINT64_MAX && btl_endpoint_status(server.endpoint) == 0);
        send_burst(me.context, server.endpoint, large, &done);
        MUST(btl_tag_receive(me.context, server.endpoint, 9, UINT64_MAX, &answer, sizeof answer, NULL, 0, &done));
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        tagged[i] = me.rank ? new_pattern(sizes[i], i) : new_zeroed(sizes[i]);
        MUST(me.rank ? btl_tag_send(me.context, server.endpoint, i, tagged[i], sizes[i], 0, &done)
                     : btl_tag_receive(me.context, NULL, i, UINT64_MAX, tagged[i], sizes[i], &info, 0, &done));
    }
    if (me.rank == 1)
        REFUSED(btl_wait(me.context, &done, 300), -ETIME, "");
    resolver_may_answer = true;
    MUST(btl_wait(me.context, &done, -1));
    if (me.rank == 0) {
        MUST(btl_tag_send(me.context, info.source, 9, &(uint64_t){42}, sizeof answer, 0, NULL));
        UNTIL(arrivals == BURST + 1);
    }
    CHECK(me.rank == 0 || (answer == 42 && btl_endpoint_proc(server.endpoint) == 0));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CHECK_PATTERN(tagged[i], sizes[i], i);
        free(tagged[i]);
    }
    barrier();
    free(large);
}

Test(early_sends, of_every_kind_arrive_in_order)
{
    RUN_RANKS(every_kind_queues, CLIENT_AND_SERVER);
}

RANKS_TEST(early_sends, on_another_context_leave_too, CLIENT_AND_SERVER, .rank_params = {"receivers=3"})
{
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion connected = {0}, sent = {0};
    btl_context *other;
    void *large = new_pattern(MIB, BURST);
    record_errors();
    MUST(btl_set_handler(me.module, TAG, take_in_order, NULL));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    if (me.rank == 1) {
        MUST(btl_context_create(me.module, BTL_CONTEXT_PRIVATE, &other));
        MUST(btl_connect(me.context, slow_name(port), &server, -1, &connected));
        send_burst(other, server.endpoint, large, &sent);
        resolver_may_answer = true;
        MUST(btl_wait(me.context, &connected, -1));
        MUST(btl_wait(other, &sent, -1));
        MUST(btl_context_destroy(other));
    }
    UNTIL(me.rank == 1 || arrivals == BURST + 1);
    barrier();
    free(large);
}

static int refuse(struct btl_client *client, void *data)
{
    (void)client, (void)data;
    return -EDQUOT;
}

RANKS_TEST(early_sends, fail_with_their_connect, CLIENT_AND_SERVER)
{
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion connected = {0}, sent = {0};
    const struct errors *errors = record_errors();
    int port = listen_at_rank_0(NULL, refuse, NULL);
    if (me.rank == 1) {
        MUST(btl_connect(me.context, slow_name(port), &server, -1, &connected));
        btl_endpoint *copy = server.endpoint;
        MUST(btl_sendv(me.context, copy, TAG, NULL, 0, NULL, 0, 0, &sent));
        MUST(btl_send(me.context, copy, TAG, "", 0, 0));
        resolver_may_answer = true;
        REFUSED(btl_wait(me.context, &connected, -1), -EDQUOT, "refused");
        REFUSED(btl_wait(me.context, &sent, -1), -EDQUOT, "refused");
        REFUSED(btl_flush(me.context, NULL), -EDQUOT, "not confirmed");
        CHECK(!server.endpoint && btl_endpoint_status(copy) == -EDQUOT && errors->count == 0);
        REFUSED(btl_send(me.context, copy, TAG, "", 0, 0), -EDQUOT, "refused");
        MUST(btl_delete_procs(me.module, 1, &copy, NULL));
    }
    barrier();
}

RANKS_TEST(early_sends, failed_connects_leave_a_bounded_number_of_endpoints, .ranks = 1, .start = START_OPEN)
{
    for (int i = 0; i < 300; i++) {
        struct btl_connection server = {.size = sizeof server};
        struct btl_completion done = {0};
        MUST(btl_connect(me.context, loopback_at(1), &server, -1, &done));
        CHECK(server.endpoint);
        CHECK_EQ(btl_wait(me.context, &done, -1), -ECONNREFUSED);
    }
    CHECK_EQ(holdings().endpoints, 1 + 256);
}

RANKS_TEST(early_sends, the_time_limit_covers_a_resolver_that_never_answers, .ranks = 1, .start = START_OPEN)
{
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion done = {0};
    int threads = count_entries("/proc/self/task");
    REFUSED(btl_connect(me.context, slow_name(1), &server, 50, NULL), -ETIME, "name was resolved");
    MUST(btl_connect(me.context, slow_name(1), &server, 50, &done));
    REFUSED(btl_wait(me.context, &done, -1), -ETIME, "name was resolved");
    done.status = 0;
    MUST(btl_connect(me.context, slow_name(1), &server, -1, &done));
    MUST(btl_cancel(me.context, &done));
    CHECK(btl_wait(me.context, &done, -1) == -ECANCELED && !server.endpoint);
    CHECK(count_entries("/proc/self/task") >= threads + 3);
    threads = count_entries("/proc/self/task");
    resolver_may_answer = true;
    UNTIL(count_entries("/proc/self/task") <= threads - 3);
}

static int greet(struct btl_client *client, void *data)
{
    (void)data;
    return btl_send(client->context, client->endpoint, TAG, "", 0, 0);
}

static void note_source(const struct btl_message *message, void *source)
{
    *(btl_endpoint **)source = message->source;
}

RANKS_TEST(early_sends, a_greeting_from_the_accept_handler_comes_from_the_same_endpoint, CLIENT_AND_SERVER)
{
    btl_endpoint *source = NULL;
    record_errors();
    MUST(btl_set_handler(me.module, TAG, note_source, (void *)&source));
    int port = listen_at_rank_0(NULL, greet, NULL);
    /* Rank 0 connects to its own listener. */
    for (int i = 0; i < 3; i++) {
        struct btl_connection server = {.size = sizeof server};
        struct btl_completion done = {0};
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
        UNTIL(source == server.endpoint);
        MUST(btl_wait(me.context, &done, -1));
    }
    barrier();
}
