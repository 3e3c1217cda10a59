/* A page server with several threads and deadlines, and its client.
 *
 *     09-page-server serve HOST:PORT                        SIGUSR1 prints its state, and SIGTERM ends it
 *     09-page-server read HOST:PORT REQUESTS DEADLINE_MS
 *     09-page-server                                        a server on loopback, with a few clients
 *
 * A client asks for thousands of pages at once. The server loads them into frames of its pool, and puts them into the
 * client's memory. A client that has not taken them by the deadline is given up, which frees the frames. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <btl/btl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The payload of READ is an array of 32-bit page numbers. That of DONE is 0 or an errno, in 64 bits. */
enum tag { READ, DONE };
enum { PAGE = 4096, MOST_PAGES = 2048, FRAMES = 6 * MOST_PAGES, THREADS = 4, TICK_MS = 20, PATIENCE_MS = 30000 };

#define KEY "sesame"

/* What a client says as it connects. */
struct terms {
    uint64_t deadline_ms; /* for each of its requests */
    uint64_t address;     /* of its room for MOST_PAGES pages */
    char key[BTL_MAX_KEY_SIZE];
};

static btl_module *module;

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

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* It stands for reading a disk. */
static void load_page(uint32_t number, void *page)
{
    memset(page, (int)(number % 251), PAGE);
    memcpy(page, &number, sizeof number);
}

/* The server */

struct request {
    struct btl_completion completion;
    LIST_ENTRY(request) link;
    btl_endpoint *client;
    uint64_t deadline;
    size_t count;
    struct btl_piece pieces[];
};

/* Handlers run on every thread, so they share the pool and the requests under a lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char frames[FRAMES][PAGE];
static void *free_frames[FRAMES];
static size_t free_count;
static LIST_HEAD(, request) requests;

static atomic_int served, overdue;
static atomic_bool must_report, must_stop;

static int on_client(struct btl_client *client, void *unused)
{
    (void)unused;
    const struct terms *terms = client->data;
    void **slot = btl_endpoint_data(client->endpoint);
    if (client->size != sizeof *terms || terms->deadline_ms > PATIENCE_MS || *slot) {
        snprintf(client->answer, BTL_MAX_CONNECT_DATA, "connect once, with a deadline of up to %d ms", PATIENCE_MS);
        return -EINVAL;
    }
    if (!(*slot = malloc(sizeof *terms)))
        return -ENOMEM;
    memcpy(*slot, terms, sizeof *terms);
    return 0;
}

/* A handler on another thread may still be reading the terms, so they are taken away under the lock. */
static void on_error(const struct btl_error *error, void *unused)
{
    (void)unused;
    void **slot = btl_endpoint_data(error->endpoint);
    pthread_mutex_lock(&lock);
    if (error->peer_lost && *slot) {
        free(*slot);
        *slot = NULL;
    }
    pthread_mutex_unlock(&lock);
}

/* Gives a request its frames and its deadline. */
static int admit(struct request *request, struct terms *terms)
{
    pthread_mutex_lock(&lock);
    const struct terms *known = *btl_endpoint_data(request->client);
    int status = !known ? -ENOTCONN : free_count < request->count ? -EBUSY : 0;
    if (status == 0) {
        *terms = *known;
        for (size_t i = 0; i < request->count; i++)
            request->pieces[i] = (struct btl_piece){free_frames[--free_count], terms->address + i * PAGE, PAGE};
        request->deadline = now_ms() + terms->deadline_ms;
        LIST_INSERT_HEAD(&requests, request, link);
        btl_endpoint_retain(request->client);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Whether the put has succeeded or failed, nothing reads the frames any more. */
static void end_request(struct btl_completion *completion)
{
    struct request *request = completion->data;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < request->count; i++)
        free_frames[free_count++] = request->pieces[i].local;
    LIST_REMOVE(request, link);
    pthread_mutex_unlock(&lock);
    served += completion->status == 0;
    /* A put that fails sends no notification, so the client would otherwise wait in vain. */
    if (completion->status)
        btl_endpoint_abort(request->client);
    btl_endpoint_release(request->client);
    free(request);
}

static int start_request(const struct btl_message *message)
{
    const uint32_t *numbers = message->data;
    size_t count = message->size / sizeof *numbers;
    struct terms terms;
    if (count > MOST_PAGES)
        return -E2BIG;
    struct request *request = malloc(sizeof *request + count * sizeof *request->pieces);
    if (!request)
        return -ENOMEM;
    *request = (struct request){{.callback = end_request, .data = request}, .client = message->source, .count = count};
    int status = admit(request, &terms);
    if (status < 0) {
        free(request);
        return status;
    }
    for (size_t i = 0; i < count; i++)
        load_page(numbers[i], request->pieces[i].local);
    status = btl_put_notify(message->context, request->client, request->pieces, count, terms.key, DONE, 0, BTL_QUEUE,
                            &request->completion);
    if (status < 0) {
        request->completion.status = status;
        end_request(&request->completion);
    }
    return 0;
}

static void on_read(const struct btl_message *message, void *unused)
{
    (void)unused;
    int64_t error = -start_request(message);
    if (error)
        btl_reply(message, DONE, NULL, 0, &error, sizeof error, 0);
}

/* An abort makes no progress, so it is safe under the lock. The request ends in a later call, on its own context. */
static void serve_a_while(void)
{
    struct request *request;
    btl_wait(btl_context_current(module), NULL, TICK_MS);
    uint64_t now = now_ms();
    pthread_mutex_lock(&lock);
    LIST_FOREACH(request, &requests, link)
    if (request->deadline < now && btl_endpoint_status(request->client) == 0)
        overdue += btl_endpoint_abort(request->client) == 0;
    struct btl_counters counters = {.size = sizeof counters};
    if (atomic_exchange(&must_report, false) && btl_get_counters(module, &counters) == 0)
        printf("%d clients, %zu frames in use, %d requests served, %d overdue\n", (int)counters.endpoints - 1,
               FRAMES - free_count, served, overdue);
    pthread_mutex_unlock(&lock);
}

static void *serve(void *unused)
{
    while (!must_stop)
        serve_a_while();
    return unused;
}

static void on_signal(int number)
{
    *(number == SIGUSR1 ? &must_report : &must_stop) = true;
}

/* Serves until SIGTERM or, if it is to start some clients itself, until they have finished. */
static int run_server(const char *address, int own_clients)
{
    /* There is a receiver for each thread. `abortable` makes sure of getting the frames back on every provider. */
    const char *params[] = {"receivers=4", "abortable=on", "max_message=64k", NULL};
    struct btl_listen_options options = {.size = sizeof options, .key = KEY, .handler = on_client};
    btl_listener *listener;
    pthread_t threads[THREADS - 1];
    char own_address[32], *command[] = {"09-page-server", "read", own_address, "10", "10000", NULL};
    for (; free_count < FRAMES; free_count++)
        free_frames[free_count] = memset(frames[free_count], 0, PAGE);
    check(btl_open(&(struct btl_options){.size = sizeof(struct btl_options), .params = params}, &module));
    check(btl_set_handler(module, READ, on_read, NULL));
    check(btl_set_error_handler(module, on_error, NULL));
    check(btl_listen(btl_context_current(module), address, &options, &listener));
    signal(SIGUSR1, on_signal);
    signal(SIGTERM, on_signal);
    printf("listening at port %d\n", btl_listener_port(listener));

    for (int i = 0; i < THREADS - 1; i++)
        require(pthread_create(&threads[i], NULL, serve, NULL) == 0, "a new thread");
    snprintf(own_address, sizeof own_address, "127.0.0.1:%d", btl_listener_port(listener));
    for (int i = 0; i < own_clients; i++)
        require(posix_spawn(&(pid_t){0}, "/proc/self/exe", NULL, NULL, command, environ) == 0, "a new process");
    for (int status; !must_stop; serve_a_while()) {
        if (own_clients && waitpid(-1, &status, WNOHANG) > 0) {
            require(status == 0, "every client to succeed");
            must_stop = --own_clients == 0;
        }
    }
    for (int i = 0; i < THREADS - 1; i++)
        pthread_join(threads[i], NULL);
    /* An error here tells only of clients that were lost with something under way. */
    btl_close(module);
    printf("served %d requests\n", served);
    return 0;
}

/* A client */

static char room[MOST_PAGES][PAGE];

static void on_done(const struct btl_message *message, void *result)
{
    *(int *)result = -(int)*(const int64_t *)message->data;
}

static int read_pages(btl_context *context, btl_endpoint *server, uint32_t first)
{
    enum { PENDING = 1 };
    static uint32_t numbers[MOST_PAGES];
    static int result;
    char expected[PAGE];
    for (uint32_t i = 0; i < MOST_PAGES; i++)
        numbers[i] = (first + i) * 2654435761U;
    result = PENDING;
    check(btl_set_handler(module, DONE, on_done, &result));
    int status = btl_send_any(context, server, READ, NULL, 0, numbers, sizeof numbers, BTL_QUEUE, NULL);
    /* While we expect an answer the library asks after the server, and so learns if that has given us up. */
    btl_expect(context, server, 1);
    while (result == PENDING && status >= 0 && (status = btl_endpoint_status(server)) == 0)
        status = btl_wait(context, NULL, PATIENCE_MS);
    btl_expect(context, server, 0);
    for (size_t i = 0; i < MOST_PAGES && result == 0; i++) {
        load_page(numbers[i], expected);
        require(memcmp(room[i], expected, PAGE) == 0, "the page that was asked for");
    }
    return result == PENDING ? status : result;
}

/* After a loss, pages that were on their way could still land in `room`. Closing the module rules that out, so each
 * connection has a module of its own. */
static int run_client(const char *address, long wanted, long deadline_ms)
{
    for (long done = 0; done < wanted;) {
        struct terms terms = {.deadline_ms = (uint64_t)deadline_ms, .address = (uintptr_t)room};
        struct btl_connection server = {.size = sizeof server, .key = KEY, .data = &terms, .data_size = sizeof terms};
        btl_region *region;
        long done_before = done;
        check(
            btl_open(&(struct btl_options){.size = sizeof(struct btl_options), .flags = BTL_OPEN_ONE_THREAD}, &module));
        btl_context *context = btl_context_current(module);
        check(btl_register(module, room, sizeof room, BTL_WRITE, &region));
        check(btl_region_key(region, terms.key));
        check(btl_connect(context, address, &server, PATIENCE_MS, NULL));
        for (int status = 0; done < wanted && (status == 0 || status == -EBUSY); done += status == 0) {
            status = read_pages(context, server.endpoint, (uint32_t)(getpid() + done * MOST_PAGES));
            if (status == -EBUSY)
                usleep(TICK_MS * 1000);
            else if (status < 0)
                printf("connecting again: %s\n", strerror(-status));
        }
        btl_close(module);
        /* A deadline that is too short for a busy host or a slow link would have us connect again for ever. */
        if (done == done_before && 2 * deadline_ms <= PATIENCE_MS)
            deadline_ms = 2 * deadline_ms + 1;
    }
    printf("read %ld pages\n", wanted * MOST_PAGES);
    return 0;
}

int main(int count, char **arguments)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (count == 5 && strcmp(arguments[1], "read") == 0)
        return run_client(arguments[2], strtol(arguments[3], NULL, 10), strtol(arguments[4], NULL, 10));
    if (count == 3 && strcmp(arguments[1], "serve") == 0)
        return run_server(arguments[2], 0);
    require(count == 1, "no arguments, or `serve HOST:PORT`, or `read HOST:PORT REQUESTS DEADLINE_MS`");
    return run_server("127.0.0.1:0", 3);
}
