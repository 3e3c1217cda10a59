/* The examples of servers, run as programs. */
#include "support/seeds.h"
#include "support/shell.h"
#include "support/victim.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE_SERVER "\"$BUILD\"/tests/09-page-server"

enum { CLIENTS = 4, POOL_KIBIBYTES = 4 * 256 * 129 };

RANKS_TEST(examples, the_epoll_server_serves_its_clients, BARE_PROCESS)
{
    CHECK_CONTAINS(SHELL(0, "\"$BUILD\"/tests/07-rpc-epoll"), "served 3 clients");
}

struct program {
    FILE *output;
    pid_t pid;
};

struct state {
    int clients, frames, served;
};

static struct program server;
static int port;

/* Gives the number that stands after `words`. */
static long number_after(const char *line, const char *words)
{
    CHECK_CONTAINS(line, words);
    return strtol(strstr(line, words) + strlen(words), NULL, 10);
}

static const char *next_line(const struct program *program)
{
    static char line[1024];
    CHECK_THAT(fgets(line, sizeof line, program->output), "process %d has ended", program->pid);
    return line;
}

static struct program start(const char *arguments)
{
    struct program program = {start_shell("echo pid $$; exec " PAGE_SERVER " %s", arguments), 0};
    program.pid = (pid_t)number_after(next_line(&program), "pid ");
    return program;
}

static struct program start_client(int requests, int deadline_ms)
{
    char arguments[64];
    snprintf(arguments, sizeof arguments, "read 127.0.0.1:%d %d %d", port, requests, deadline_ms);
    return start(arguments);
}

/* A client that has been given a wrong page has exited by itself, and says so. */
static void kill_client(const struct program *client)
{
    char said[4096] = "";
    kill(client->pid, SIGKILL);
    size_t size = fread(said, 1, sizeof said - 1, client->output);
    int status = pclose(client->output);
    CHECK_THAT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a client ended with wait status %#x: %.*s", status,
               (int)size, said);
}

static struct state state_of_server(void)
{
    CHECK_EQ(kill(server.pid, SIGUSR1), 0);
    const char *line = next_line(&server);
    return (struct state){(int)number_after(line, ""), (int)number_after(line, "clients, "),
                          (int)number_after(line, "in use, ")};
}

static int descriptors_of_server(void)
{
    char folder[64];
    snprintf(folder, sizeof folder, "/proc/%d/fd", server.pid);
    return count_entries(folder);
}

static long kibibytes_of_server(void)
{
    return number_after(SHELL(0, "cat /proc/%d/status", server.pid), "RssAnon:");
}

/* Returns once every frame is free and every client is forgotten. */
static void make_trouble(uint64_t *seed, int blows)
{
    const int deadline_ms = 200 * slowness();
    struct program clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = start_client(INT32_MAX, deadline_ms);
    QUIETLY_UNTIL(state_of_server().served >= CLIENTS);
    for (int i = 0; i < blows; i++) {
        struct program *client = &clients[splitmix64(seed) % CLIENTS];
        usleep((useconds_t)(splitmix64(seed) % 60000));
        int blow = (const int[]){SIGKILL, SIGSTOP, SIGCONT}[splitmix64(seed) % 3];
        if (blow == SIGKILL) {
            kill_client(client);
            *client = start_client(INT32_MAX, deadline_ms);
        } else {
            CHECK_EQ(kill(client->pid, blow), 0);
        }
    }
    /* The frames come back while every client is frozen, and a newcomer is served meanwhile. */
    for (int i = 0; i < CLIENTS; i++)
        CHECK_EQ(kill(clients[i].pid, SIGSTOP), 0);
    CHECK_CONTAINS(FINISH_SHELL(start_client(2, 20000).output, 0), "read 4096 pages");
    QUIETLY_UNTIL(state_of_server().frames == 0);
    for (int i = 0; i < CLIENTS; i++)
        CHECK_EQ(kill(clients[i].pid, SIGCONT), 0);
    int served = state_of_server().served;
    QUIETLY_UNTIL(state_of_server().served >= served + 2 * CLIENTS);
    for (int i = 0; i < CLIENTS; i++)
        kill_client(&clients[i]);
    for (struct state state = {.clients = 1}; state.clients || state.frames;)
        state = state_of_server();
}

struct ordeal {
    uint64_t seed;
    int rounds, blows;
};

static void serve_unruly_clients(void)
{
    struct ordeal ordeal = *(const struct ordeal *)me.plan->data;
    skip_if_halting_hangs_provider();
    server = start("serve 127.0.0.1:0");
    port = (int)number_after(next_line(&server), "listening at port ");
    int descriptors = descriptors_of_server();
    long kibibytes = kibibytes_of_server();
    for (int round = 0; round < ordeal.rounds; round++) {
        make_trouble(&ordeal.seed, ordeal.blows);
        QUIETLY_UNTIL(descriptors_of_server() <= descriptors);
    }
    /* Each receiver keeps the fragments that it has needed at once. A leak is left to the count of clients, which
     * covers their channels, and to LeakSanitizer. rxm has larger pools of its own. */
    long growth = kibibytes_of_server() - kibibytes;
    CHECK_THAT(sanitized() || growth < POOL_KIBIBYTES || link_is("rxm"), "the server has grown by %ld KiB", growth);
    CHECK_EQ(kill(server.pid, SIGTERM), 0);
    CHECK_CONTAINS(FINISH_SHELL(server.output, 0), "served");
}

static void try_briefly(uint64_t seed)
{
    RUN_RANKS(serve_unruly_clients, BARE_PROCESS, .seconds = 60, .data = &(struct ordeal){seed, 1, 12});
}

SEEDS_TEST(examples, the_page_server_ends_as_it_began, try_briefly, 1)

static void try_at_length(uint64_t seed)
{
    RUN_RANKS(serve_unruly_clients, BARE_PROCESS, .seconds = 120, .data = &(struct ordeal){seed, 4, 20});
}

SEEDS_TEST(slow_examples, the_page_server_ends_as_it_began, try_at_length, 1)
