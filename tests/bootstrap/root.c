/* Strangers at the port where rank 0 waits for rank 1. The third process plays them, before rank 1 comes. */
#include "bootstrap/root.h"
#include "support/harness.h"
#include "support/port.h"
#include "wire/packet.h"
#include <netinet/in.h>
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

/* Connects to the root's port and sends the bytes. The connection stays open until this process ends. */
static int call_and_say(int port, const void *bytes, size_t size)
{
    struct sockaddr_in root = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(connection >= 0);
    QUIETLY_UNTIL(connect(connection, (struct sockaddr *)&root, sizeof root) == 0);
    CHECK_EQ(send(connection, bytes, size, MSG_NOSIGNAL), size);
    return connection;
}

static int answer_to(int port, const void *bytes, size_t size)
{
    struct root_answer answer;
    int connection = call_and_say(port, bytes, size);
    CHECK_EQ(recv(connection, &answer, sizeof answer, MSG_WAITALL), sizeof answer);
    close(connection);
    return answer.status;
}

static void talk_nonsense(int port)
{
    struct {
        struct root_request request;
        char address[100];
    } call = {.request = {ROOT_MAGIC, WIRE_VERSION, MEMBER, 2, sizeof call.address, KEY}};
    char noise[1000];
    fill_pattern(noise, sizeof noise, 1);
    CHECK_EQ(answer_to(port, noise, sizeof noise), -EPROTO);
    CHECK_EQ(answer_to(port, &call, sizeof call), -EINVAL);
    call.request.address_size = UINT32_MAX;
    CHECK_EQ(answer_to(port, &call, sizeof call), -EINVAL);
    close(call_and_say(port, noise, 10));
}

static void hold_connections_open(int port)
{
    const struct root_request request = {ROOT_MAGIC, WIRE_VERSION, MEMBER, 2, 100, KEY};
    /* Open more connections than rank 0 can hold at once. Some send nothing, some half a request, and some a request
     * without the address that should follow it. */
    for (size_t i = 0; i < CROWD; i++)
        call_and_say(port, &request, i % 3 * sizeof request / 2);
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
