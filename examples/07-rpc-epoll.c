/* An RPC server that sleeps in epoll, with clients that it never added.
 *
 * SUM is answered by a reply. SQUARES has an answer of any size, which the handler sends with BTL_QUEUE.
 * With no argument the program is the server, and starts copies of itself. With HOST:PORT it is a client. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <btl/btl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

/* The header of each call is a 64-bit id, which its answer repeats. Payloads are arrays of 64-bit numbers. */
enum tag { SUM, SQUARES, ANSWER };
enum { CLIENTS = 3, MOST_NUMBERS = 100000, PATIENCE_MS = 30000 };

static btl_module *module;
static btl_context *context;

static int check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(1);
    }
    return result;
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "expected %s\n", what);
        exit(1);
    }
}

static void open_module(void)
{
    struct btl_options options = {.size = sizeof options, .flags = BTL_OPEN_ONE_THREAD};
    check(btl_open(&options, &module));
    context = btl_context_current(module);
}

/* The server */

struct answer {
    struct btl_completion completion;
    uint64_t numbers[];
};

static int goodbyes;

static void on_sum(const struct btl_message *call, void *unused)
{
    (void)unused;
    const uint64_t *numbers = call->data;
    uint64_t sum = 0;
    for (size_t i = 0; i < call->size / sizeof *numbers; i++)
        sum += numbers[i];
    /* We can ignore the result: a reply is never refused, and it fails only if the client is lost, which on_error is
     * told. */
    btl_reply(call, ANSWER, call->header, call->header_size, &sum, sizeof sum, 0);
}

static void free_answer(struct btl_completion *completion)
{
    free(completion->data);
}

static void on_squares(const struct btl_message *call, void *unused)
{
    (void)unused;
    const uint64_t *id = call->header, *count = call->data;
    if (call->header_size != sizeof *id || call->size != sizeof *count || *count > MOST_NUMBERS) {
        btl_reply(call, ANSWER, call->header, call->header_size, NULL, 0, 0);
        return;
    }
    struct answer *answer = malloc(sizeof *answer + *count * sizeof *answer->numbers);
    require(answer, "memory for an answer");
    answer->completion = (struct btl_completion){.callback = free_answer, .data = answer};
    for (uint64_t i = 0; i < *count; i++)
        answer->numbers[i] = i * i;
    /* With BTL_QUEUE the send fails only for a client that is lost, or too far behind to be worth keeping. */
    if (btl_send_any(call->context, call->source, ANSWER, id, sizeof *id, answer->numbers,
                     *count * sizeof *answer->numbers, BTL_QUEUE, &answer->completion) < 0) {
        free(answer);
        btl_endpoint_abort(call->source);
    }
}

static void on_error(const struct btl_error *error, void *unused)
{
    (void)unused;
    if (error->status == -ESHUTDOWN)
        goodbyes++;
    else
        fprintf(stderr, "%s\n", error->text);
}

/* Serves until the descriptor `stop` is ready. It stands for the other descriptors that a real server would poll. */
static void serve(int stop)
{
    check(btl_set_handler(module, SUM, on_sum, NULL));
    check(btl_set_handler(module, SQUARES, on_squares, NULL));
    check(btl_set_error_handler(module, on_error, NULL));

    int poller = epoll_create1(EPOLL_CLOEXEC);
    const int watched[] = {check(btl_descriptor(context)), stop};
    for (int i = 0; i < 2; i++) {
        struct epoll_event event = {.events = EPOLLIN, .data.fd = watched[i]};
        require(epoll_ctl(poller, EPOLL_CTL_ADD, watched[i], &event) == 0, "epoll to take a descriptor");
    }

    for (struct epoll_event event = {.data.fd = -1}; event.data.fd != stop;) {
        check(btl_progress(context));
        /* Arm the context last, just before sleeping. -EAGAIN means that it still has work, and then we poll the other
         * descriptors without blocking. */
        int armed = btl_arm(context);
        if (armed != -EAGAIN)
            check(armed);
        epoll_wait(poller, &event, 1, armed == 0 ? -1 : 0);
    }
    close(poller);
}

/* A client */

struct call {
    bool answered;
    size_t count;
    uint64_t sum; /* of the numbers in the answer */
};

enum { ROUNDS = 6 };
static struct call calls[2 * ROUNDS];

static void on_answer(const struct btl_message *answer, void *unused)
{
    (void)unused;
    const uint64_t *id = answer->header, *numbers = answer->data;
    struct call *call = &calls[*id];
    require(!call->answered, "one answer to each call");
    call->answered = true;
    call->count = answer->size / sizeof *numbers;
    for (size_t i = 0; i < call->count; i++)
        call->sum += numbers[i];
}

/* The caller must leave `numbers` untouched until the answer has arrived. */
static void start_call(btl_endpoint *server, enum tag tag, uint64_t id, const uint64_t *numbers, size_t count)
{
    check(btl_send_any(context, server, tag, &id, sizeof id, numbers, count * sizeof *numbers, BTL_QUEUE, NULL));
}

static void finish_call(uint64_t id, size_t count, uint64_t sum)
{
    while (!calls[id].answered)
        check(btl_wait(context, NULL, PATIENCE_MS));
    require(calls[id].count == count && calls[id].sum == sum, "the right answer");
}

static int run_client(const char *address)
{
    struct btl_connection connection = {.size = sizeof connection};
    check(btl_set_handler(module, ANSWER, on_answer, NULL));
    check(btl_connect(context, address, &connection, PATIENCE_MS, NULL));
    btl_endpoint *server = connection.endpoint;

    static const uint64_t counts[ROUNDS] = {1, 10, 100, 1000, 10000, MOST_NUMBERS};
    static uint64_t numbers[MOST_NUMBERS];
    for (size_t i = 0; i < MOST_NUMBERS; i++)
        numbers[i] = i;
    for (int i = 0; i < ROUNDS; i++) {
        start_call(server, SUM, i, numbers, counts[i]);
        start_call(server, SQUARES, ROUNDS + i, &counts[i], 1);
    }
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t n = counts[i];
        finish_call(i, 1, n * (n - 1) / 2);
        finish_call(ROUNDS + i, n, n * (n - 1) * (2 * n - 1) / 6);
    }
    check(btl_close(module));
    return 0;
}

int main(int count, char **arguments)
{
    open_module();
    if (count > 1)
        return run_client(arguments[1]);

    btl_listener *listener;
    char address[32];
    check(btl_listen(context, "127.0.0.1:0", NULL, &listener));
    snprintf(address, sizeof address, "127.0.0.1:%d", btl_listener_port(listener));

    /* Each client holds the write end of `alive`, so the read end is ready when the last one has exited. */
    int alive[2];
    char *command[] = {arguments[0], address, NULL};
    require(pipe(alive) == 0, "a pipe");
    for (int i = 0; i < CLIENTS; i++)
        require(posix_spawn(&(pid_t){0}, "/proc/self/exe", NULL, NULL, command, environ) == 0, "a new process");
    close(alive[1]);

    serve(alive[0]);
    check(btl_close(module));
    for (int status; wait(&status) > 0;)
        require(status == 0, "every client to succeed");
    require(goodbyes == CLIENTS, "a goodbye from every client");
    printf("served %d clients\n", CLIENTS);
    return 0;
}
