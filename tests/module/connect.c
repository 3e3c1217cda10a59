/* btl_listen and btl_connect between modules. tests/bootstrap/service.c has other things at either end. */
#include "support/inside.h"
#include "support/port.h"
#include "support/service.h"
#include "support/shortage.h"
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { TAG = 1 };

#define CLIENT_AND_SERVER .ranks = 2, .start = START_OPEN
#define ALONE .ranks = 1, .start = START_OPEN

static atomic_int arrivals, consulted;
static struct btl_connection server = {.size = sizeof server};

static int try_connecting(int port)
{
    note_place(HERE);
    return btl_connect(me.context, loopback_at(port), &server, -1, NULL);
}

static void greet_server(void)
{
    RETRY(btl_send(me.context, server.endpoint, TAG, "", 0, 0));
    MUST(btl_flush(me.context, server.endpoint));
}

static int answer_in_kind(struct btl_client *client, void *data)
{
    CHECK(data == &consulted && client->context == me.context && btl_endpoint_proc(client->endpoint) == 1);
    CHECK_EQ(strcmp(client->host, "127.0.0.1"), 0);
    CHECK(((uintptr_t)client->data | (uintptr_t)client->answer) % 8 == 0 && client->answer_size == 0);
    CHECK_PATTERN(client->data, client->size, 1);
    fill_pattern(client->answer, client->answer_size = client->size, 2);
    consulted++;
    return 0;
}

RANKS_TEST(connect, carries_data_each_way_and_gives_an_endpoint, CLIENT_AND_SERVER)
{
    static const size_t sizes[] = {BTL_MAX_CONNECT_DATA, 1, 0};
    char key[256] = "", data[BTL_MAX_CONNECT_DATA];
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(memset(key, 'k', 255), answer_in_kind, &consulted);
    for (size_t i = 0; i < COUNT_OF(sizes) && me.rank == 1; i++) {
        btl_endpoint *earlier = server.endpoint;
        struct btl_completion done = {0};
        server = (struct btl_connection){sizeof server, memset(key, 'k', 255), data, .data_size = sizes[i]};
        fill_pattern(data, sizeof data, 1);
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
        CHECK_EQ(done.pending, 1);
        key[0] = 0;
        memset(data, 0, sizeof data);
        MUST(btl_wait(me.context, &done, -1));
        CHECK_EQ(server.answer_size, sizes[i]);
        CHECK_PATTERN(server.answer, sizes[i], 2);
        CHECK(btl_endpoint_proc(server.endpoint) == 0 && earlier != server.endpoint);
        greet_server();
    }
    UNTIL(me.rank == 1 || arrivals == COUNT_OF(sizes));
    CHECK(me.rank == 1 || (consulted == COUNT_OF(sizes) && holdings().strangers == COUNT_OF(sizes)));
    barrier();
    if (me.rank == 1)
        MUST(close_module());
    else
        UNTIL(errors->goodbyes == COUNT_OF(sizes) && holdings().endpoints == 1);
}

/* The client's data is the status with which to refuse it, and then the reason. */
static int refuse_as_asked(struct btl_client *client, void *data)
{
    (void)data;
    memcpy(client->answer, (const int *)client->data + 1, client->size - sizeof(int));
    consulted++;
    return *(const int *)client->data;
}

static int refuse_at_length(struct btl_client *client, void *data)
{
    (void)data;
    memset(client->answer, 'x', client->answer_size = BTL_MAX_CONNECT_DATA);
    return -EPERM;
}

RANKS_TEST(connect, a_refusal_brings_its_status_and_reason, CLIENT_AND_SERVER)
{
    struct {
        int status;
        char reason[32];
    } refusals[] = {{-EDQUOT, "over its quota of pages"}, {-EPERM, "no"}, {-ENOENT, ""}};
    int port = listen_at_rank_0(NULL, refuse_as_asked, NULL), wordy = listen_at_rank_0(NULL, refuse_at_length, NULL);
    for (size_t i = 0; i < COUNT_OF(refusals) && me.rank == 1; i++) {
        server.data = &refusals[i];
        server.data_size = sizeof refusals[i];
        REFUSED(try_connecting(port), refusals[i].status, refusals[i].reason);
        CHECK(!server.endpoint && server.answer_size == strlen(refusals[i].reason));
        CHECK_EQ(strcmp(server.answer, refusals[i].reason), 0);
    }
    if (me.rank == 1) {
        REFUSED(try_connecting(wordy), -EPERM, "xxx");
        CHECK(server.answer_size == BTL_MAX_CONNECT_DATA - 1 && strlen(server.answer) == server.answer_size);
    }
    barrier();
    CHECK(holdings().endpoints == 1 && counters_of(me.module).packets_sent == 0);
}

static void keep_error_text(struct btl_completion *completion)
{
    completion->data = strdup(btl_last_error());
}

RANKS_TEST(connect, a_callback_learns_which_address_refused, ALONE)
{
    struct btl_completion done = {.callback = keep_error_text};
    int port = reserve_port();
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
    UNTIL(done.data);
    CHECK(done.status == -ECONNREFUSED && strstr(done.data, loopback_at(port)));
    free(done.data);
}

static int count_client(struct btl_client *client, void *data)
{
    (void)client, (void)data;
    consulted++;
    return 0;
}

RANKS_TEST(connect, only_the_very_key_opens, CLIENT_AND_SERVER)
{
    static const char *const wrong[] = {NULL, "", "sesam", "sesame ", "Sesame"};
    int port = listen_at_rank_0("sesame", count_client, NULL);
    for (size_t i = 0; i < COUNT_OF(wrong) && me.rank == 1; i++) {
        server.key = wrong[i];
        REFUSED(try_connecting(port), -EACCES, "key");
        CHECK(!server.endpoint && !strstr(btl_last_error(), "sesame"));
    }
    barrier();
    CHECK_EQ(consulted, 0);
    barrier();
    server.key = "sesame";
    CHECK(me.rank == 0 || try_connecting(port) == 0);
}

RANKS_TEST(connect, strangers_bounds_the_clients_and_max_eager_must_agree, .ranks = 4, .start = START_OPEN,
           .params = "max_eager=2k", .rank_params = {"strangers=1", [3] = "max_eager=1k"})
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    if (me.rank == 3)
        REFUSED(try_connecting(port), -EPROTO, "max_eager");
    CHECK(me.rank != 1 || try_connecting(port) == 0);
    barrier();
    if (me.rank == 2)
        REFUSED(try_connecting(port), -ECONNREFUSED, "strangers");
    barrier();
    if (me.rank == 1) {
        greet_server();
        MUST(close_module());
    }
    UNTIL(me.rank != 0 || errors->goodbyes + errors->count);
    barrier();
    CHECK(me.rank != 2 || try_connecting(port) == 0);
}

RANKS_TEST(connect, bad_arguments_are_refused, ALONE)
{
    static const char *const malformed[] = {"",     "127.0.0.1", ":1", "127.0.0.1:", "127.0.0.1:65536", "127.0.1.2.3:1",
                                            "a b:1"};
    char long_key[257] = "";
    btl_listener *listener, *taken = listen_here(NULL, NULL, NULL);
    struct btl_completion done = {0};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        REFUSED(btl_listen(me.context, malformed[i], NULL, &listener), -EINVAL, "address");
        REFUSED(btl_connect(me.context, malformed[i], &server, -1, &done), -EINVAL, "address");
    }
    REFUSED(btl_listen(me.context, loopback_at(btl_listener_port(taken)), NULL, &listener), -EADDRINUSE, "in use");
    struct btl_listen_options options = {sizeof options, .key = memset(long_key, 'k', 256)};
    REFUSED(btl_listen(me.context, loopback_at(0), &options, &listener), -EINVAL, "key");
    CHECK(!listener);
    REFUSED(btl_listen(NULL, loopback_at(0), NULL, &listener), -EINVAL, "context");
    REFUSED(btl_listen(me.context, NULL, NULL, &listener), -EINVAL, "address");
    REFUSED(btl_listen(me.context, loopback_at(0), NULL, NULL), -EINVAL, "listener");
    REFUSED(btl_listener_port(NULL), -EINVAL, "listener");
    REFUSED(btl_listener_close(NULL), -EINVAL, "listener");

    int port = btl_listener_port(taken);
    REFUSED(try_connecting(0), -EINVAL, "port");
    REFUSED(btl_connect(me.context, loopback_at(port), NULL, -1, NULL), -EINVAL, "connection");
    server = (struct btl_connection){0};
    REFUSED(try_connecting(port), -EINVAL, "size");
    server = (struct btl_connection){sizeof server, .key = long_key};
    REFUSED(try_connecting(port), -EINVAL, "key");
    server = (struct btl_connection){sizeof server, .data_size = 1};
    REFUSED(try_connecting(port), -EINVAL, "data");
    server = (struct btl_connection){sizeof server, .data = me.scratch, .data_size = BTL_MAX_CONNECT_DATA + 1};
    REFUSED(try_connecting(port), -EMSGSIZE, "exceed");
    CHECK_EQ(done.pending, 0);
}

static int note_host(struct btl_client *client, void *data)
{
    (void)data;
    client->answer_size = (size_t)sprintf(client->answer, "%s", client->host) + 1;
    return 0;
}

RANKS_TEST(connect, a_literal_address_listens_there_alone, ALONE)
{
    char name[64];
    btl_listener *listener;
    struct btl_listen_options options = {sizeof options, .handler = note_host};
    int port = btl_listener_port(listen_here(NULL, NULL, NULL));
    snprintf(name, sizeof name, "127.0.0.2:%d", port);
    REFUSED(btl_connect(me.context, name, &server, -1, NULL), -ECONNREFUSED, name);
    snprintf(name, sizeof name, "localhost:%d", port);
    MUST(btl_connect(me.context, name, &server, -1, NULL));
    CHECK(server.endpoint == btl_self(me.module));
    if (count_entries("/proc/sys/net/ipv4/conf") > 3 + 2)
        SKIP("the rest would listen on interfaces other than loopback");
    MUST(btl_listen(me.context, "*:0", &options, &listener));
    snprintf(name, sizeof name, "127.0.0.2:%d", btl_listener_port(listener));
    MUST(btl_connect(me.context, name, &server, -1, NULL));
    CHECK_EQ(strcmp(server.answer, "127.0.0.1"), 0);
    if (btl_listen(me.context, "[::1]:0", &options, &listener) < 0)
        SKIP("the rest needs IPv6 on loopback");
    snprintf(name, sizeof name, "[::1]:%d", btl_listener_port(listener));
    MUST(btl_connect(me.context, name, &server, -1, NULL));
    CHECK_EQ(strcmp(server.answer, "::1"), 0);
}

static int close_own_listener(struct btl_client *client, void *listener)
{
    struct btl_connection other = {.size = sizeof other};
    int port = btl_listener_port(*(btl_listener **)listener);
    REFUSED(btl_connect(client->context, loopback_at(port), &other, -1, NULL), -EDEADLK, "completion");
    MUST(btl_progress(client->context));
    consulted++;
    return btl_listener_close(*(btl_listener **)listener);
}

RANKS_TEST(connect, the_handler_may_close_its_listener, CLIENT_AND_SERVER)
{
    static btl_listener *listener;
    struct btl_connection calls[3];
    struct btl_completion done = {0};
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = me.rank == 0 ? btl_listener_port(listener = listen_here(NULL, close_own_listener, &listener)) : 0;
    broadcast(0, &port, sizeof port);
    quiet_barrier();
    for (size_t i = 0; i < COUNT_OF(calls) && me.rank == 1; i++) {
        calls[i] = (struct btl_connection){.size = sizeof *calls};
        MUST(btl_connect(me.context, loopback_at(port), &calls[i], -1, &done));
    }
    step_for(me.rank == 1 ? me.context : NULL, 10);
    quiet_barrier();
    if (me.rank == 1) {
        CHECK(btl_wait(me.context, &done, -1) < 0);
        CHECK_EQ(!!calls[0].endpoint + !!calls[1].endpoint + !!calls[2].endpoint, 1);
        REFUSED(try_connecting(port), -ECONNREFUSED, "refused");
        for (size_t i = 0; !server.endpoint; i++)
            server.endpoint = calls[i].endpoint;
        greet_server();
    }
    barrier();
    UNTIL(me.rank == 1 || arrivals);
    CHECK(me.rank == 1 || (consulted == 1 && arrivals == 1));
}

static void sleep_on_descriptor(void)
{
    if (btl_arm(me.context) == 0)
        poll(&(struct pollfd){MUST(btl_descriptor(me.context)), POLLIN, 0}, 1, -1);
    MUST(btl_progress(me.context));
}

/* Rank 0 has its descriptor before it listens, and rank 1 only after it has begun to connect. */
RANKS_TEST(connect, both_ends_work_by_the_descriptor, CLIENT_AND_SERVER, .flags = BTL_OPEN_ONE_THREAD)
{
    struct btl_completion done = {0};
    if (me.rank == 0)
        MUST(btl_descriptor(me.context));
    int port = listen_at_rank_0(NULL, count_client, NULL);
    quiet_barrier();
    if (me.rank == 1)
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
    while (me.rank == 0 ? !consulted : !btl_done(&done))
        sleep_on_descriptor();
    CHECK(me.rank == 0 || (done.status == 0 && server.endpoint));
}

static int freeze_client(struct btl_client *client, void *data)
{
    stop_rank(1);
    return count_client(client, data);
}

RANKS_TEST(connect, a_client_that_dies_before_its_hello_is_reported, CLIENT_AND_SERVER, .victims = RANK_BIT(1))
{
    struct btl_completion done = {0};
    const struct errors *errors = record_errors();
    int port = listen_at_rank_0(NULL, freeze_client, NULL);
    quiet_barrier();
    if (me.rank == 1) {
        MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
        for (;;)
            step(me.context);
    }
    UNTIL(consulted);
    kill_rank(1);
    UNTIL(errors->count && holdings().endpoints == 1);
    CHECK(errors->peer_lost && errors->proc == 1);
}

/* Closing before the server's welcome has come leaves out the goodbye too. */
RANKS_TEST(slow_connect, a_client_that_closes_with_no_goodbye_is_reported, CLIENT_AND_SERVER)
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    if (me.rank == 1) {
        MUST(try_connecting(port));
        greet_server();
        MUST(btl_endpoint_abort(server.endpoint));
        MUST(close_module());
    }
    UNTIL(me.rank == 1 || (errors->count + errors->goodbyes == 1 && holdings().endpoints == 1));
}

/* The failed endpoint is still the program's, so a new call must not free it. */
RANKS_TEST(connect, a_client_that_was_given_up_can_come_again, CLIENT_AND_SERVER)
{
    const struct errors *errors = record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    connect_to_rank_0();
    int port = listen_at_rank_0(NULL, NULL, NULL);
    if ((server.endpoint = me.peers[0]))
        greet_server();
    barrier();
    if (me.rank == 1)
        MUST(btl_expect(me.context, me.peers[0], 1));
    barrier();
    if (me.rank == 0)
        MUST(btl_endpoint_abort(me.peers[1]));
    UNTIL(errors->count);
    if (me.rank == 1)
        REFUSED(try_connecting(port), -ECONNRESET, "given this client up");
    barrier();
    if (me.rank == 0)
        MUST(btl_delete_procs(me.module, 1, &me.peers[1], NULL));
    barrier();
    if (me.rank == 1) {
        MUST(try_connecting(port));
        CHECK(server.endpoint != me.peers[0]);
        CHECK_EQ(btl_endpoint_status(me.peers[0]), -ECONNRESET);
        MUST(btl_delete_procs(me.module, 1, &me.peers[0], NULL));
        greet_server();
    }
    barrier();
    UNTIL(me.rank == 1 || arrivals >= 2);
    CHECK_EQ(arrivals, me.rank == 0 ? 2 : 0);
}

RANKS_TEST(connect, a_client_that_gave_the_server_up_can_come_again, CLIENT_AND_SERVER)
{
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, &arrivals));
    int port = listen_at_rank_0(NULL, NULL, NULL);
    for (int round = 0; round < 3 && me.rank == 1; round++) {
        if (round) {
            MUST(btl_endpoint_abort(server.endpoint));
            MUST(btl_delete_procs(me.module, 1, &server.endpoint, NULL));
        }
        MUST(try_connecting(port));
        greet_server();
    }
    barrier();
    UNTIL(me.rank == 1 || arrivals >= 3);
    UNTIL(arrivals == (me.rank == 0 ? 3 : 0));
}

static int listen_and_connect(void)
{
    btl_listener *listener;
    int status = btl_listen(me.context, loopback_at(0), NULL, &listener);
    if (status < 0)
        return status;
    status = try_connecting(btl_listener_port(listener));
    MUST(btl_listener_close(listener));
    forget_causes();
    return status;
}

RANKS_TEST(connect, any_allocation_may_fail, ALONE)
{
    MUST(listen_and_connect());
    step_for(me.context, 10);
    for (struct shortage shortage = {0}; !shortage.over;) {
        shortage_begin(&shortage);
        shortage_end(&shortage, listen_and_connect());
    }
}
