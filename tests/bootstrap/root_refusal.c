/* What both sides say when rank 0 turns a rank away. */
#include "bootstrap/root.h"
#include "line.h"
#include "support/joined.h"
#include "support/port.h"
#include "support/shell.h"
#include <sys/mman.h>
#include <unistd.h>

enum { LOG_SIZE = 1 << 16 };

static int port;
static const char *log_of_root;

/* Agrees on a port, and sends rank 0's standard error to memory that every rank can read while rank 0 waits. */
static void prepare(void)
{
    char path[64];
    if (me.rank == 0) {
        port = reserve_port();
        MUST(dup2(MUST(memfd_create("log", 0)), STDERR_FILENO));
        MUST(ftruncate(STDERR_FILENO, LOG_SIZE));
    }
    broadcast(0, &port, sizeof port);
    snprintf(path, sizeof path, "/proc/%d/fd/2", pid_of(0));
    FILE *file = fopen(path, "r");
    CHECK(file);
    log_of_root = mmap(NULL, LOG_SIZE, PROT_READ, MAP_SHARED, fileno(file), 0);
    CHECK(log_of_root != MAP_FAILED);
    fclose(file);
    quiet_barrier();
}

static int join_as(int rank, int size, const char *more)
{
    return try_join(NULL, "root=127.0.0.1:%d rank=%d size=%d job_key=sesame log_level=%s %s", port, rank, size,
                    me.rank ? "off" : "error", more);
}

/* Returns the cause of the failed join, which rank 0 must have logged by now in the same words. */
static const char *logged_cause(void)
{
    const char *cause = strstr(btl_last_error(), "rank 0 turned away");
    CHECK_THAT(cause, "the error is: %s", btl_last_error());
    CHECK_CONTAINS(log_of_root, cause);
    return cause;
}

static void check_refusal_is(const struct root_answer *answer, int status, const char *words)
{
    CHECK_EQ(answer->status, status);
    CHECK_CONTAINS(answer->cause, words);
    CHECK_CONTAINS(log_of_root, answer->cause);
}

static void send_bad_version_and_rank(void)
{
    struct root_answer answer;
    struct caller caller;
    int line = dial(port);
    say(line, &(struct opening){.magic = ROOT_MAGIC, .version = 99, .rank = 1}, sizeof(struct opening));
    CHECK_EQ(hear(line, &answer, sizeof answer), sizeof answer);
    close(line);
    check_refusal_is(&answer, -EPROTO, "rank 1, which speaks version 99 while rank 0 speaks version ");
    begin_call(&caller, &root_protocol, "sesame", port, &(struct root_request){7, 2}, sizeof(struct root_request));
    MUST(finish_call(&caller));
    check_refusal_is((struct root_answer *)caller.answer, -EINVAL, "rank 7, because it waits for ranks 1 to 1");
}

RANKS_TEST(unit_root_refusal, is_told_and_logged_at_once_and_does_not_end_the_job, .start = START_BARE,
           .params = "provider=tcp;ofi_rxm max_eager=4096")
{
    prepare();
    if (me.rank == 1) {
        send_bad_version_and_rank();
        REFUSED(join_as(1, 3, ""), -EINVAL, "has size 3 while rank 0 has size 2");
        logged_cause();
        REFUSED(join_as(1, 2, "max_eager=2048"), -EPROTO, "2048");
        CHECK_CONTAINS(logged_cause(), "4096");
        REFUSED(join_as(1, 2, "provider=sockets"), -EPROTO, "rank 1, saying \"proc 1 uses");
        logged_cause();
        REFUSED(join_as(1, 2, "job_key=other"), -EACCES, "job_key");
        CHECK(!strstr(log_of_root, "job_key"));
    }
    MUST(join_as(me.rank, 2, ""));
    MUST(leave_our_job());
}

RANKS_TEST(unit_root_refusal, of_a_missing_rank_is_in_the_error_of_all_who_waited, .ranks = 3, .start = START_BARE)
{
    char timeout[32];
    snprintf(timeout, sizeof timeout, "job_timeout=%ds", (me.rank ? 20 : 3) * slowness());
    prepare();
    if (me.rank == 2) {
        REFUSED(join_as(2, 4, ""), -EINVAL, "size 4");
        /* Neither a stranger nor a rank that is out of range may displace that cause. */
        REFUSED(join_as(2, 3, "job_key=other"), -EACCES, "job_key");
        REFUSED(join_as(8, 9, ""), -EINVAL, "size 9");
        return;
    }
    REFUSED(join_as(me.rank, 3, timeout), -ETIMEDOUT, "rank 2 of 3 did not join");
    CHECK_CONTAINS(btl_last_error(), "turned away rank 2, which has size 4 while rank 0 has size 3");
}

RANKS_TEST(unit_root_refusal, of_a_taken_rank_names_both_processes, .ranks = 3, .start = START_BARE)
{
    char text[32];
    snprintf(text, sizeof text, "job_timeout=%ds", (me.rank ? 20 : 3) * slowness());
    prepare();
    int status = join_as(me.rank != 0, 3, text);
    CHECK(status == -ETIMEDOUT || (status == -EEXIST && me.rank != 0));
    for (int rank = 1; rank <= 2; rank++) {
        snprintf(text, sizeof text, "pid %d", pid_of(rank));
        CHECK_CONTAINS(logged_cause(), text);
    }
}
