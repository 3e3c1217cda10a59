/* A listener and btl_connect, each with a plain socket at the other end. */
#include "bootstrap/service.h"
#include "support/inside.h"
#include "support/port.h"
#include "support/service.h"
#include "support/victim.h"
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define ALONE .ranks = 1, .start = START_OPEN

enum { MOST_WAITING = 256 };

static int consulted, verdict;
static struct btl_connection server = {.size = sizeof server};

static int judge(struct btl_client *client, void *data)
{
    (void)client, (void)data;
    consulted++;
    return verdict;
}

static const struct address *our_address(void)
{
    struct btl_address address;
    MUST(btl_get_address(me.module, &address));
    return address.bytes;
}

static int dial(int port)
{
    struct sockaddr_in place = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int line = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(connect(line, (struct sockaddr *)&place, sizeof place), 0);
    return line;
}

static void say(int line, const void *bytes, size_t size)
{
    CHECK_EQ(send(line, bytes, size, MSG_NOSIGNAL), size);
}

static bool is_readable(int line)
{
    return poll(&(struct pollfd){line, POLLIN, 0}, 1, 0) == 1;
}

/* Reads until the listener hangs up, and closes the line. Returns the answer's status, or 1 if there was none. */
static int hear_out(int line)
{
    union service_message answer;
    size_t size = 0;
    for (ssize_t count = 1; count > 0; size += count > 0 ? (size_t)count : 0) {
        UNTIL(is_readable(line));
        count = read(line, answer.bytes + size, sizeof answer - size);
    }
    close(line);
    int status = size ? answer.answer.status : 1;
    CHECK_EQ(memmem(&answer, size, &our_address()->token, sizeof(uint64_t)) != NULL, status == 0);
    return status;
}

static int ask(int port, const union service_message *request, size_t size)
{
    int line = dial(port);
    say(line, request, size);
    shutdown(line, SHUT_WR);
    return hear_out(line);
}

RANKS_TEST(service, no_refusal_shows_the_token, ALONE)
{
    union service_message good, bad;
    int port = btl_listener_port(listen_here("sesame", judge, NULL));
    size_t size = service_write_request(&good, "sesame", our_address(), "data", 4);
    const struct {
        size_t offset;
        int status;
    } damages[] = {
        {offsetof(struct service_request, magic), -EPROTO},
        {offsetof(struct service_request, version), -EPROTO},
        {offsetof(struct service_request, address_size) + 2, -EPROTO},
        {offsetof(struct service_request, data_size) + 2, -EPROTO},
        {offsetof(struct service_request, key), -EACCES},
        {sizeof(struct service_request) - 1, -EACCES},
        {sizeof(struct service_request) + offsetof(struct address, proc), -EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        bad = good;
        bad.bytes[damages[i].offset] ^= 1;
        CHECK_EQ(ask(port, &bad, size), damages[i].status);
    }
    CHECK_EQ(ask(port, &good, 0), 1);
    CHECK_EQ(ask(port, &good, sizeof good.request), 1);
    CHECK_EQ(ask(port, &good, size - 1), 1);
    CHECK_EQ(consulted, 0);
    CHECK_EQ(ask(port, &good, size), 0);
    verdict = -EPERM;
    CHECK_EQ(ask(port, &good, size), -EPERM);
}

RANKS_TEST(service, silent_and_slow_connections_are_bounded_and_delay_nobody, ALONE)
{
    enum { EXCESS = 20 };
    int silent[MOST_WAITING + EXCESS], port = btl_listener_port(listen_here(NULL, judge, NULL));
    union service_message request;
    size_t size = service_write_request(&request, "", our_address(), NULL, 0);
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        silent[i] = dial(port);
        say(silent[i], &request, i % 2 * i);
    }
    for (size_t i = 0; i < EXCESS; i++)
        CHECK_EQ(hear_out(silent[i]), 1);
    CHECK(!is_readable(silent[EXCESS]) && !consulted);
    int slow = dial(port);
    for (size_t at = 0; at < size; at += 100) {
        CHECK_EQ(ask(port, &request, size), 0);
        say(slow, request.bytes + at, min_u64(100, size - at));
    }
    CHECK_EQ(hear_out(slow), 0);
    CHECK(!is_readable(silent[COUNT_OF(silent) - 1]));
    MUST(close_module());
    for (size_t i = EXCESS; i < COUNT_OF(silent); i++)
        QUIETLY_UNTIL(is_readable(silent[i]));
}

RANKS_TEST(slow_service, a_silent_connection_is_dropped_while_the_server_sleeps, ALONE)
{
    int line = dial(btl_listener_port(listen_here(NULL, judge, NULL)));
    while (!is_readable(line))
        btl_wait(me.context, NULL, 500);
    CHECK_EQ(hear_out(line), 1);
}

RANKS_TEST(service, a_listener_outlasts_a_lack_of_descriptors, ALONE)
{
    struct rlimit limit;
    union service_message request;
    int port = btl_listener_port(listen_here(NULL, judge, NULL)), line = dial(port);
    record_errors();
    say(line, &request, service_write_request(&request, "", our_address(), NULL, 0));
    getrlimit(RLIMIT_NOFILE, &limit);
    int lowest_free = dup(line);
    close(lowest_free);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, limit.rlim_max}), 0);
    step_for(me.context, 30);
    CHECK_EQ(consulted, 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(hear_out(line), 0);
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

/* A server that is only a socket. The kernel takes its connections. */
static int listen_plainly(int *port)
{
    struct sockaddr_in place = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&place, sizeof place) == 0 && listen(listener, 64) == 0);
    CHECK_EQ(getsockname(listener, (struct sockaddr *)&place, &(socklen_t){sizeof place}), 0);
    *port = ntohs(place.sin_port);
    return listener;
}

/* Connects to such a server, which says `answer` in two parts to every call and hangs up. */
static int connect_and_hear(const void *answer, size_t size)
{
    struct btl_completion done = {0};
    union service_message request;
    int port, listener = listen_plainly(&port);
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
    while (!btl_done(&done)) {
        step(me.context);
        if (!is_readable(listener))
            continue;
        int line = accept(listener, NULL, NULL);
        UNTIL(is_readable(line));
        CHECK(read(line, &request, sizeof request) > 0);
        say(line, answer, size / 2);
        step_for(me.context, 5);
        send(line, (const char *)answer + size / 2, size - size / 2, MSG_NOSIGNAL);
        close(line);
    }
    close(listener);
    CHECK_EQ(server.endpoint != NULL, done.status == 0);
    return btl_wait(me.context, &done, -1);
}

RANKS_TEST(service, a_client_checks_what_it_is_told, ALONE)
{
    static const char web[] = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n";
    union service_message good, bad;
    size_t size = service_write_answer(&good, 0, our_address(), 65535, "data", 4);
    REFUSED(connect_and_hear(web, sizeof web), -EPROTO, "not btl_listen");
    REFUSED(connect_and_hear("", 0), -ECONNRESET, "reset");
    REFUSED(connect_and_hear(&good, size - 1), -ECONNRESET, "reset");
    bad = good;
    bad.answer.data_size = BTL_MAX_CONNECT_DATA + 1;
    REFUSED(connect_and_hear(&bad, size), -EPROTO, "not btl_listen");
    bad = good;
    bad.bytes[sizeof bad.answer + offsetof(struct address, proc)] ^= 1;
    REFUSED(connect_and_hear(&bad, size), -EINVAL, "damaged");
    REFUSED(connect_and_hear(&bad, service_write_answer(&bad, 1, NULL, 0, NULL, 0)), -EPROTO, "refused");
    MUST(connect_and_hear(&good, size));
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
