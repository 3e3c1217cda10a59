/* Strangers at the port where rank 0 waits for rank 1. The third process plays them, before rank 1 comes. */
#include "bootstrap/root.h"
#include "line.h"
#include "support/port.h"
#include "wire/packet.h"
#include <unistd.h>

enum { ROOT, MEMBER, STRANGER, CROWD = 150 };

#define KEY "sesame"

struct shared {
    atomic_int port;
    atomic_bool member_may_come, joined;
};

static int join(int port, int rank, int size, const char *key, btl_job **job)
{
    char text[4][64];
    const char *params[] = {text[0], text[1], text[2], text[3], NULL};
    snprintf(text[0], sizeof text[0], "root=127.0.0.1:%d", port);
    snprintf(text[1], sizeof text[1], "rank=%d", rank);
    snprintf(text[2], sizeof text[2], "size=%d", size);
    snprintf(text[3], sizeof text[3], "job_key=%s", key);
    struct btl_options module = {.size = sizeof module, .params = params};
    return btl_job_join(&(struct btl_job_options){.size = sizeof(struct btl_job_options), .module = &module}, job);
}

/* Proves the key, and returns the status of the answer to a request. */
static int answer_to(int port, const void *request, size_t size)
{
    struct caller caller;
    begin_call(&caller, &root_protocol, KEY, port, request, size);
    MUST(finish_call(&caller));
    return root_check_answer((struct root_answer *)caller.answer, caller.head.size);
}

static void talk_nonsense(int port)
{
    struct {
        struct root_request request;
        char address[LARGEST_ADDRESS + 1];
    } call = {.request = {MEMBER, 2}};
    struct root_answer answer;
    char noise[1000];
    fill_pattern(noise, sizeof noise, 1);
    int line = dial(port);
    say(line, noise, sizeof noise);
    CHECK(hear(line, &answer, sizeof answer) == sizeof answer && answer.status == -EPROTO);
    CHECK_EQ(answer_to(port, &call, 1), -EINVAL);
    CHECK_EQ(answer_to(port, &call, sizeof call.request), -EINVAL);
    CHECK_EQ(answer_to(port, &call, sizeof call.request + 100), -EINVAL);
    CHECK_EQ(answer_to(port, &call, sizeof call), -EINVAL);
    say(line = dial(port), noise, 10);
    close(line);
}

/* Opens more connections than rank 0 can hold at once, which stay open until this process ends. Some send nothing, some
 * half an opening, some an opening with no proof, and some a proof with no request. */
static void hold_connections_open(int port)
{
    const struct opening opening = {.magic = ROOT_MAGIC, .version = WIRE_VERSION};
    for (size_t i = 0; i < CROWD; i++) {
        say(dial(port), &opening, i % 3 * sizeof opening / 2);
        prove_only(&root_protocol, KEY, port);
    }
}

static void join_another_job(int port)
{
    btl_job *job;
    REFUSED(join(port, MEMBER, 2, "", &job), -EACCES, "job_key");
    REFUSED(join(port, MEMBER, 2, KEY "!", &job), -EACCES, "job_key");
    REFUSED(join(port, MEMBER, 3, KEY, &job), -EINVAL, "size");
}

static void be_rank_of_job(struct shared *shared)
{
    btl_job *job;
    pid_t mine = getpid(), theirs = 0;
    MUST(join(shared->port, me.rank, 2, KEY, &job));
    MUST(btl_job_send(job, !me.rank, &mine, sizeof mine));
    MUST(btl_job_receive(job, &(int){!me.rank}, &theirs, &(size_t){sizeof theirs}, -1));
    CHECK_EQ(theirs, pid_of(!me.rank));
    MUST(btl_job_leave(job));
    shared->joined = true;
}

struct stranger {
    void (*act)(int port);
};

static void meet_despite_stranger(void)
{
    struct shared *shared = me.scratch;
    if (me.rank == ROOT)
        shared->port = reserve_port();
    quiet_barrier();
    if (me.rank == STRANGER) {
        ((const struct stranger *)me.plan->data)->act(shared->port);
        shared->member_may_come = true;
        QUIETLY_UNTIL(shared->joined);
        return;
    }
    QUIETLY_UNTIL(me.rank == ROOT || shared->member_may_come);
    be_rank_of_job(shared);
}

#define STRANGER_TEST(name, act)                                                                            \
    Test(root_port, name)                                                                                   \
    {                                                                                                       \
        RUN_RANKS(meet_despite_stranger, .ranks = 3, .start = START_BARE, .data = &(struct stranger){act}); \
    }

STRANGER_TEST(turns_away_nonsense, talk_nonsense)
STRANGER_TEST(is_not_stalled_by_a_silent_crowd, hold_connections_open)
STRANGER_TEST(turns_away_another_key_or_size, join_another_job)
