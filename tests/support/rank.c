/* What a rank does around the body, and how ranks talk out of band. */
#include "board.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SETTINGS = 64, MAX_SETTINGS_TEXT = 1024 };

void __lsan_do_leak_check(void) __attribute__((weak));
void __gcov_dump(void) __attribute__((weak));

struct rank me;

int open_with(const char *params, uint64_t flags, uint64_t proc, btl_module **module)
{
    char text[MAX_SETTINGS_TEXT], *rest = NULL;
    const char *settings[MAX_SETTINGS + 1] = {0};
    size_t count = 0;
    snprintf(text, sizeof text, "%s", params ? params : "");
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        CHECK(count < MAX_SETTINGS);
        settings[count++] = word;
    }
    struct btl_options options = {.size = sizeof options, .flags = flags, .proc = proc, .params = settings};
    return btl_open(&options, module);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

const char *planned_params(void)
{
    static char text[MAX_SETTINGS_TEXT / 2];
    snprintf(text, sizeof text, "%s %s %s", or_empty(me.plan->params), or_empty(me.plan->rank_params[me.rank]),
             me.plan->silent & RANK_BIT(me.rank) ? SILENT : "");
    return text;
}

uint64_t planned_flags(void)
{
    return me.plan->flags | (link_is("local") && !me.plan->with_fabric ? BTL_OPEN_ONE_HOST : 0);
}

void open_module(const char *params)
{
    char all[MAX_SETTINGS_TEXT];
    snprintf(all, sizeof all, "%s %s", planned_params(), or_empty(params));
    uint64_t flags = me.plan->start == START_BARE ? me.plan->flags : planned_flags();
    MUST(open_with(all, flags | BTL_OPEN_PROC, me.rank, &me.module));
    me.context = btl_context_current(me.module);
    CHECK(me.context);
    me.attributes = attributes_of(me.module);

    struct seat *seat = &board->seats[me.rank];
    struct btl_address address;
    MUST(btl_get_address(me.module, &address));
    CHECK(address.size <= sizeof seat->address);
    memcpy(seat->address, address.bytes, address.size);
    seat->address_size = address.size;
}

int close_module(void)
{
    note_place("btl_close");
    int status = btl_close(me.module);
    me.module = NULL;
    me.context = NULL;
    me.next = NULL;
    memset(me.peers, 0, sizeof me.peers);
    return status;
}

struct btl_address address_of(int rank)
{
    struct seat *seat = &board->seats[rank];
    QUIETLY_UNTIL(seat->address_size);
    return (struct btl_address){seat->address, seat->address_size};
}

btl_endpoint *add_rank(int rank)
{
    struct btl_address address = address_of(rank);
    MUST(btl_add_procs(me.module, 1, &address, &me.peers[rank], NULL));
    me.next = me.peers[(me.rank + 1) % me.ranks];
    return me.peers[rank];
}

static void meet(btl_context *context)
{
    unsigned count = ++board->seats[me.rank].barriers;
    for (struct seat *seat = board->seats; seat < board->seats + me.ranks; seat++)
        while (seat->barriers < count && !seat->finished && !seat->ended)
            step(context);
}

void barrier(void)
{
    meet(me.context);
}

void quiet_barrier(void)
{
    meet(NULL);
}

static void post_share(const void *data, size_t size)
{
    CHECK(size <= MAX_SHARE);
    memcpy(board->seats[me.rank].share, data, size);
    barrier();
}

void allgather(const void *mine, void *all, size_t size)
{
    post_share(mine, size);
    for (int rank = 0; rank < me.ranks; rank++)
        memcpy((char *)all + rank * size, board->seats[rank].share, size);
    barrier();
}

void broadcast(int root, void *data, size_t size)
{
    post_share(data, size);
    memcpy(data, board->seats[root].share, size);
    barrier();
}

pid_t pid_of(int rank)
{
    QUIETLY_UNTIL(board->seats[rank].pid);
    return board->seats[rank].pid;
}

bool rank_ended(int rank)
{
    return board->seats[rank].ended;
}

void kill_rank(int rank)
{
    CHECK(is_victim(me.plan, rank));
    kill(pid_of(rank), SIGKILL);
    QUIETLY_UNTIL(rank_ended(rank));
}

void stop_rank(int rank)
{
    CHECK_EQ(kill(pid_of(rank), SIGSTOP), 0);
    QUIETLY_UNTIL(board->seats[rank].stopped);
}

void resume_rank(int rank)
{
    CHECK_EQ(kill(pid_of(rank), SIGCONT), 0);
    QUIETLY_UNTIL(!board->seats[rank].stopped);
}

static void start(void)
{
    if (me.plan->start == START_BARE)
        return;
    open_module(NULL);
    for (int rank = 0; me.plan->start == START_ADDED && rank < me.ranks; rank++)
        add_rank(rank);
    quiet_barrier();
}

static void finish(void)
{
    note_place("the end of the body");
    board->seats[me.rank].finished = true;
    for (int rank = 0; rank < me.ranks; rank++)
        while (!board->seats[rank].finished && !is_victim(me.plan, rank)) {
            /* In a test with victims, the loss of one must not fail the surviving ranks. */
            if (me.plan->victims && me.context)
                btl_progress(me.context);
            step(me.plan->victims ? NULL : me.context);
        }
    if (!me.module)
        return;
    int status = close_module();
    CHECK_THAT(status == 0 || me.plan->victims, "btl_close gave %d", status);
}

void be_rank(int rank, int ranks, void (*body)(void), const struct plan *plan)
{
    me = (struct rank){.rank = rank, .ranks = ranks, .plan = plan, .scratch = board->scratch};
    start();
    body();
    finish();

    /* exit() would run Criterion's handlers, which belong to the parent. */
    note_place("its exit");
    fflush(NULL);
    if (__gcov_dump)
        __gcov_dump();
    if (__lsan_do_leak_check)
        __lsan_do_leak_check();
    _exit(0);
}
