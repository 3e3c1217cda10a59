/* A page server: the rates at which a client gets pages, and at which the server puts them on request, without and
 * with other clients frozen in mid-transfer.
 * usage: pages [allocated]     With that word the pool and the client's room come from btl_allocate. */
#include "../probes/pages.h"
#include <btl/btl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>

enum { ORDER, DONE, FROZEN_CLIENTS = 24 };

struct remote {
    uint64_t address;
    char key[BTL_MAX_KEY_SIZE];
};

static btl_module *module;
static btl_context *context;
static btl_endpoint *server;
static struct remote mine, pool;
static struct btl_piece pieces[PAGES];
static bool allocates, is_done;

static void check(int result)
{
    require(result >= 0, result < 0 ? btl_last_error() : "");
}

static void on_done(const struct btl_message *message, void *unused)
{
    (void)message, (void)unused;
    is_done = true;
}

static void on_error(const struct btl_error *error, void *unused)
{
    (void)error, (void)unused;
}

/* Opens the module, and a region that `mine` then names. */
static char *open_with_region(size_t size)
{
    btl_region *region;
    void *memory = allocates ? NULL : aligned_alloc(SMALL_PAGE, size);
    check(btl_open(&(struct btl_options){.size = sizeof(struct btl_options), .flags = BTL_OPEN_ONE_THREAD}, &module));
    context = btl_context_current(module);
    check(allocates ? btl_allocate(module, size, BTL_READ | BTL_WRITE, &memory, &region)
                    : btl_register(module, memory, size, BTL_READ | BTL_WRITE, &region));
    check(btl_region_key(region, mine.key));
    check(btl_set_handler(module, DONE, on_done, NULL));
    check(btl_set_error_handler(module, on_error, NULL));
    mine.address = (uintptr_t)memory;
    return memory;
}

static int on_client(struct btl_client *client, void *unused)
{
    static struct remote rooms[1 + FROZEN_CLIENTS], *next = rooms;
    (void)unused;
    *btl_endpoint_data(client->endpoint) = memcpy(next++, client->data, sizeof *rooms);
    memcpy(client->answer, &mine, client->answer_size = sizeof mine);
    return 0;
}

static void on_order(const struct btl_message *message, void *memory)
{
    const struct order *given = message->data;
    const struct remote *far = *btl_endpoint_data(message->source);
    for (size_t i = 0; i < PAGES; i++)
        pieces[i] = (struct btl_piece){(char *)memory + given->offsets[i], far->address + i * given->page_size,
                                       given->page_size};
    check(btl_put_notify(context, message->source, pieces, PAGES, far->key, DONE, 0, BTL_QUEUE, NULL));
}

static void serve(void)
{
    btl_listener *listener;
    struct btl_listen_options options = {.size = sizeof options, .handler = on_client};
    char *memory = open_with_region(POOL);
    fill_pool(memory);
    check(btl_set_handler(module, ORDER, on_order, memory));
    check(btl_listen(context, "127.0.0.1:0", &options, &listener));
    int port = btl_listener_port(listener);
    require(write(link_fd, &port, sizeof port) > 0, "write");
    while (!is_done)
        check(btl_progress(context));
    /* It reports the loss of the frozen clients. */
    btl_close(module);
}

static void connect_to(int port)
{
    char address[32];
    struct btl_connection connection = {.size = sizeof connection, .data = &mine, .data_size = sizeof mine};
    room = open_with_region(ROOM);
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    check(btl_connect(context, address, &connection, -1, NULL));
    memcpy(&pool, connection.answer, sizeof pool);
    server = connection.endpoint;
}

static void get_pages(void)
{
    struct btl_completion done = {0};
    choose_pages();
    for (size_t i = 0; i < PAGES; i++)
        pieces[i] = (struct btl_piece){room + i * order.page_size, pool.address + order.offsets[i], order.page_size};
    check(btl_getv(context, server, pieces, PAGES, pool.key, 0, &done));
    check(btl_wait(context, &done, -1));
}

static void send_order(void)
{
    choose_pages();
    is_done = false;
    check(btl_send_any(context, server, ORDER, NULL, 0, &order, sizeof order, BTL_QUEUE, NULL));
}

static void request_pages(void)
{
    send_order();
    while (!is_done)
        check(btl_progress(context));
}

/* The child waits for the port, orders pages, and stops once the first has come. Half of them order large pages. */
static pid_t fork_frozen_client(int number, int ports)
{
    int port;
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    require(read(ports, &port, sizeof port) > 0, "read");
    connect_to(port);
    order.page_size = number % 2 ? SMALL_PAGE : LARGE_PAGE;
    room[sizeof *order.offsets] = 0;
    send_order();
    while (!((volatile char *)room)[sizeof *order.offsets])
        check(btl_progress(context));
    raise(SIGSTOP);
    _exit(0);
}

static void measure(void)
{
    pid_t frozen[FROZEN_CLIENTS];
    int ports[2], port, status;
    require(pipe(ports) == 0, "pipe");
    for (int i = 0; i < FROZEN_CLIENTS; i++)
        frozen[i] = fork_frozen_client(i, ports[0]);
    require(read(link_fd, &port, sizeof port) > 0, "read");
    connect_to(port);
    report_rates("get", get_pages);
    report_rates("request", request_pages);
    for (int i = 0; i < FROZEN_CLIENTS; i++)
        require(write(ports[1], &port, sizeof port) > 0 && waitpid(-1, &status, WUNTRACED) > 0 && WIFSTOPPED(status),
                "freezing a client");
    report_rates("beside_frozen", request_pages);
    for (int i = 0; i < FROZEN_CLIENTS; i++)
        kill(frozen[i], SIGKILL);
    check(btl_send(context, server, DONE, "", 0, BTL_QUEUE));
    check(btl_close(module));
    while (wait(NULL) > 0)
        continue;
}

int main(int count, char **arguments)
{
    allocates = count > 1 && strcmp(arguments[1], "allocated") == 0;
    pair_fork();
    (rank == 0 ? measure : serve)();
    return 0;
}
