/* A listener and btl_connect, each with a plain socket at the other end. */
#include "bootstrap/service.h"
#include "bootstrap/lobby.h"
#include "line.h"
#include "support/inside.h"
#include "support/port.h"
#include "support/service.h"
#include "support/victim.h"
#include "wire/packet.h"
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define ALONE .ranks = 1, .start = START_OPEN

enum { MOST_WAITING = 32 };

static int consulted, verdict;
static struct btl_connection server = {.size = sizeof server};

static int judge(struct btl_client *client, void *data)
{
    (void)client, (void)data;
    consulted++;
    return verdict;
}

/* Listens while the process may have only that many descriptors. Returns the port. */
static int listen_within(rlim_t descriptors, const char *key)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors, limit.rlim_max}), 0);
    int port = btl_listener_port(listen_here(key, judge, NULL));
    limit.rlim_cur = limit.rlim_max;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    return port;
}

static const struct address *our_address(void)
{
    struct btl_address address;
    MUST(btl_get_address(me.module, &address));
    return address.bytes;
}

static void check_hung_up_on(int line)
{
    char heard[sizeof(struct challenge) + 1];
    CHECK(hear(line, heard, sizeof heard) < sizeof heard);
    close(line);
}

/* Returns the status of the call, or else of its answer. */
static int hear_out(struct caller *caller)
{
    int status = finish_call(caller);
    if (status == 0)
        status = ((const struct service_answer *)caller->answer)->status;
    CHECK(!memmem(caller->answer, sizeof caller->answer, &our_address()->token, sizeof(uint64_t)));
    return status;
}

static int ask(int port, const char *key, const union service_message *request, size_t size)
{
    struct caller caller;
    begin_call(&caller, &service_protocol, key, port, request, size);
    return hear_out(&caller);
}

RANKS_TEST(service, no_answer_shows_the_token, ALONE)
{
    union service_message good = {0}, bad;
    int port = btl_listener_port(listen_here("sesame", judge, NULL));
    size_t size = service_write_request(&good, our_address(), "data", 4);
    const struct {
        size_t offset;
        int status;
    } damages[] = {
        {offsetof(struct service_request, address_size) + 2, -EPROTO},
        {offsetof(struct service_request, data_size) + 2, -EPROTO},
        {sizeof(struct service_request) + offsetof(struct address, proc), -EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        bad = good;
        bad.bytes[damages[i].offset] ^= 1;
        CHECK_EQ(ask(port, "sesame", &bad, size), damages[i].status);
    }
    const size_t sizes[] = {0, 1, sizeof good.request, size - 1, size + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        CHECK_EQ(ask(port, "sesame", &good, sizes[i]), -EPROTO);
    CHECK_EQ(ask(port, "other", &good, size), -EACCES);
    CHECK_EQ(consulted, 0);
    CHECK_EQ(ask(port, "sesame", &good, size), 0);
    verdict = -EPERM;
    CHECK_EQ(ask(port, "sesame", &good, size), -EPERM);
}

RANKS_TEST(service, silent_and_slow_connections_are_bounded_and_delay_nobody, ALONE)
{
    enum { EXCESS = 20 };
    const struct opening opening = {.magic = SERVICE_MAGIC, .version = WIRE_VERSION};
    int silent[MOST_WAITING + EXCESS], port = listen_within(4 * MOST_WAITING, NULL);
    union service_message request;
    struct challenge challenge;
    size_t size = service_write_request(&request, our_address(), NULL, 0);
    int proven = prove_only(&service_protocol, NULL, port);
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        silent[i] = dial(port);
        say(silent[i], &opening, i % 2 * i);
    }
    for (size_t i = 0; i < EXCESS; i++)
        check_hung_up_on(silent[i]);
    CHECK(!is_readable(silent[EXCESS]) && !is_readable(proven) && !consulted);
    int slow = dial(port);
    for (size_t at = 0; at < sizeof opening; at += 100) {
        CHECK_EQ(ask(port, NULL, &request, size), 0);
        say(slow, (const char *)&opening + at, min_u64(100, sizeof opening - at));
    }
    CHECK(hear(slow, &challenge, sizeof challenge) == sizeof challenge && challenge.status == 0);
    CHECK(!is_readable(silent[COUNT_OF(silent) - 1]));
    MUST(close_module());
    for (size_t i = EXCESS; i < COUNT_OF(silent); i++)
        QUIETLY_UNTIL(is_readable(silent[i]));
}

RANKS_TEST(service, connections_that_stall_after_their_proof_are_bounded_too, ALONE)
{
    int stalled[MOST_WAITING + 1], port = listen_within(4 * MOST_WAITING, NULL);
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        stalled[i] = prove_only(&service_protocol, NULL, port);
    check_hung_up_on(stalled[0]);
    CHECK(!is_readable(stalled[1]));
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, NULL));
}

RANKS_TEST(unit_service, however_many_descriptors_there_are_4096_connections_wait, ALONE, .seconds = 60)
{
    static int silent[4096 + 1];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < 4 * COUNT_OF(silent))
        SKIP("the hard limit on descriptors is too low");
    int port = listen_within(limit.rlim_max, NULL);
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        silent[i] = dial(port);
    check_hung_up_on(silent[0]);
    CHECK(!is_readable(silent[1]));
}

/* The two sides take turns, so that every client is in mid-handshake when the next arrives. */
RANKS_TEST(service, a_burst_of_more_clients_than_may_wait_all_get_in, .ranks = 2, .start = START_OPEN)
{
    static struct btl_connection calls[3 * MOST_WAITING];
    struct btl_completion done = {0};
    int port = me.rank == 0 ? listen_within(4 * MOST_WAITING, "sesame") : 0;
    atomic_bool *is_over = me.scratch;
    broadcast(0, &port, sizeof port);
    HOLD_CONTEXT;
    for (size_t i = 0; i < COUNT_OF(calls) && me.rank == 1; i++) {
        calls[i] = (struct btl_connection){.size = sizeof *calls, .key = "sesame"};
        MUST(btl_connect(me.context, loopback_at(port), &calls[i], -1, &done));
    }
    for (int turn = 1, stops = false; !stops; turn = !turn) {
        quiet_barrier();
        if (me.rank == turn)
            step_for(me.context, 10);
        if (me.rank == 1)
            *is_over = btl_done(&done);
        quiet_barrier();
        stops = *is_over;
    }
    CHECK_EQ(done.status, 0);
    CHECK(me.rank == 1 || consulted == COUNT_OF(calls));
}

RANKS_TEST(slow_service, a_silent_connection_is_dropped_while_the_server_sleeps, ALONE)
{
    int port = btl_listener_port(listen_here(NULL, judge, NULL));
    int line = dial(port), proven = prove_only(&service_protocol, NULL, port);
    while (!is_readable(line) || !is_readable(proven))
        btl_wait(me.context, NULL, 500);
    check_hung_up_on(line);
    check_hung_up_on(proven);
}

RANKS_TEST(service, a_listener_outlasts_a_lack_of_descriptors, ALONE)
{
    struct rlimit limit;
    struct caller caller;
    union service_message request;
    int port = btl_listener_port(listen_here(NULL, judge, NULL));
    record_errors();
    begin_call(&caller, &service_protocol, NULL, port, &request,
               service_write_request(&request, our_address(), NULL, 0));
    getrlimit(RLIMIT_NOFILE, &limit);
    int lowest_free = dup(caller.socket);
    close(lowest_free);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, limit.rlim_max}), 0);
    step_for(me.context, 30);
    CHECK(!is_readable(caller.socket));
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(hear_out(&caller), 0);
}

RANKS_TEST(service, a_forked_child_does_not_keep_the_port, ALONE)
{
    btl_listener *listener = listen_here(NULL, NULL, NULL);
    int port = btl_listener_port(listener);
    atomic_bool *has_begun = me.scratch;
    pid_t child = fork();
    if (child == 0) {
        *has_begun = true;
        sleep_for_ever();
    }
    QUIETLY_UNTIL(*has_begun);
    MUST(btl_listener_close(listener));
    MUST(btl_listen(me.context, loopback_at(port), NULL, &listener));
    kill(child, SIGKILL);
    reap(child, SIGKILL);
}

static struct {
    const void *bytes;
    size_t size;
} script;

static int answer_by_script(struct lobby *lobby, struct guest *guest)
{
    (void)lobby;
    return script.size ? guest_answer(guest, script.bytes, script.size) : 0;
}

/* Connects to a server that gives `answer`, if any, to every call and hangs up. It does so after the handshake, or else
 * in its place. */
static int connect_and_hear(bool shakes_hands, const void *answer, size_t size)
{
    static const struct lobby_rules rules = {&service_protocol, answer_by_script, NULL, NULL};
    struct btl_completion done = {0};
    struct shared_key none;
    struct lobby lobby;
    struct opening opening;
    int port, listener = listen_plainly(&port);
    script.bytes = answer;
    script.size = size;
    shared_key_init(&none, NULL);
    MUST(lobby_open(&lobby, &rules, &none, listener, 1));
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
    while (!btl_done(&done)) {
        step(me.context);
        if (shakes_hands) {
            MUST(lobby_serve(&lobby));
        } else if (is_readable(listener)) {
            int line = accept(listener, NULL, NULL);
            CHECK_EQ(hear(line, &opening, sizeof opening), sizeof opening);
            say(line, answer, size);
            close(line);
        }
    }
    lobby_close(&lobby);
    CHECK_EQ(server.endpoint != NULL, done.status == 0);
    return btl_wait(me.context, &done, -1);
}

RANKS_TEST(service, a_client_checks_what_it_is_told, ALONE)
{
    static const char web[] = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n";
    union service_message good, bad;
    size_t size = service_write_answer(&good, 0, our_address(), 65535, "data", 4);
    REFUSED(connect_and_hear(false, web, sizeof web), -EPROTO, "not btl_listen");
    double start = now();
    REFUSED(connect_and_hear(false, "", 0), -ECONNRESET, "reset");
    CHECK_THAT(now() - start > 0.02, "the client made no pause before its redials");
    REFUSED(connect_and_hear(true, "", 0), -ECONNRESET, "reset");
    REFUSED(connect_and_hear(false, &bad, service_write_answer(&bad, -EDQUOT, NULL, 0, "no", 2)), -EPROTO, "no");
    REFUSED(connect_and_hear(true, &good, size - 1), -EPROTO, "not btl_listen");
    bad = good;
    bad.answer.data_size = BTL_MAX_CONNECT_DATA + 1;
    REFUSED(connect_and_hear(true, &bad, size), -EPROTO, "not btl_listen");
    bad = good;
    bad.bytes[sizeof bad.answer + offsetof(struct address, proc)] ^= 1;
    REFUSED(connect_and_hear(true, &bad, size), -EINVAL, "damaged");
    REFUSED(connect_and_hear(true, &bad, service_write_answer(&bad, 1, NULL, 0, NULL, 0)), -EPROTO, "refused");
    /* The address in the good answer is our own, and we then refuse the hello of a session that we never accepted. */
    const struct errors *errors = record_errors();
    MUST(connect_and_hear(true, &good, size));
    UNTIL(errors->count == 1);
    REFUSED(btl_connect(me.context, loopback_at(reserve_port()), &server, -1, NULL), -ECONNREFUSED, "refused");
}

static void count_end(struct btl_completion *done)
{
    ++*(int *)done->data;
}

RANKS_TEST(service, a_call_to_a_silent_server_ends_by_time_cancel_or_close, BARE_PROCESS)
{
    struct btl_connection calls[4];
    int port, ends = 0, listener = listen_plainly(&port);
    struct btl_completion cancelled = {.callback = count_end, .data = &ends},
                          closed = {.callback = count_end, .data = &ends};
    open_module(NULL);
    REFUSED(btl_connect(me.context, loopback_at(port), &server, 0, NULL), -ETIME, "time ran out");
    int descriptors = count_entries("/proc/self/fd");
    REFUSED(btl_connect(me.context, loopback_at(port), &server, 20, NULL), -ETIME, "time ran out");
    CHECK_EQ(count_entries("/proc/self/fd"), descriptors);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        calls[i] = (struct btl_connection){.size = sizeof *calls};
        MUST(btl_connect(me.context, loopback_at(port), &calls[i], -1, i % 2 ? &cancelled : &closed));
    }
    step_for(me.context, 10);
    MUST(btl_cancel(me.context, &cancelled));
    CHECK_EQ(ends, 0);
    REFUSED(btl_wait(me.context, &cancelled, -1), -ECANCELED, "cancelled");
    CHECK(ends == 1 && closed.pending == 2 && count_entries("/proc/self/fd") == descriptors + 2);
    MUST(close_module());
    CHECK(ends == 2 && closed.pending == 0 && closed.status == -ESHUTDOWN);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        CHECK(!calls[i].endpoint);
    close(listener);
}
