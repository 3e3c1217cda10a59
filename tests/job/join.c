/* Joining and leaving a job: by the caller's allgather, by meeting at the root, and alone. */
#include "support/joined.h"
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <unistd.h>

static void check_description(const char *launcher)
{
    CHECK_EQ(us.info.rank, me.rank);
    CHECK_EQ(us.info.ranks, me.ranks);
    CHECK_EQ(me.attributes.proc, me.rank);
    CHECK_EQ(btl_team_rank(us.team), me.rank);
    CHECK_EQ(btl_team_size(us.team), me.ranks);
    CHECK_EQ(us.info.local_count, me.ranks);
    for (int rank = 0; rank < me.ranks; rank++)
        CHECK_EQ(us.info.local_ranks[rank], rank);
    CHECK_THAT(strcmp(us.info.launcher, launcher) == 0, "the launcher is %s", us.info.launcher);
}

/* Returns a port for the root. Rank 0 keeps it bound, without listening, until it exits, so that no other test is given
 * it. */
static unsigned agree_on_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (me.rank == 0) {
        int holder = socket(AF_INET, SOCK_STREAM, 0);
        MUST(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));
        MUST(bind(holder, (struct sockaddr *)&address, sizeof address));
        MUST(getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    }
    broadcast(0, &address, sizeof address);
    return ntohs(address.sin_port);
}

static int join_at(unsigned port, int rank, int size)
{
    return try_join(NULL, "root=127.0.0.1:%u rank=%d size=%d", port, rank, size);
}

JOB_TEST(job, joins_by_the_callers_allgather, .ranks = 3, .rank_params = {[1] = "receivers=3"})
{
    check_description("callback");
    greet_everyone();
}

RANKS_TEST(job, joins_at_the_root_twice_over, .ranks = 3, .start = START_BARE, .rank_params = {[2] = "receivers=2"})
{
    unsigned port = agree_on_port();
    for (int round = 0; round < 2; round++) {
        if (me.rank == round)
            step_for(NULL, 20);
        MUST(join_at(port, me.rank, me.ranks));
        check_description("root");
        greet_everyone();
        MUST(leave_our_job());
    }
}

RANKS_TEST(unit_job, finds_the_root_in_the_environment_before_any_launcher, .start = START_BARE)
{
    char text[32];
    snprintf(text, sizeof text, "127.0.0.1:%u", agree_on_port());
    setenv("BTL_ROOT", text, 1);
    setenv("BTL_RANK", me.rank ? "1" : "0", 1);
    setenv("BTL_SIZE", "2", 1);
    setenv("PMIX_RANK", "7", 1);
    setenv("PMI_FD", "999", 1);
    MUST(try_join(NULL, " "));
    check_description("root");
    MUST(leave_our_job());

    MUST(try_join(gather_by_harness, " "));
    check_description("callback");
    MUST(leave_our_job());
}

RANKS_TEST(job, stands_alone_without_a_launcher, BARE_PROCESS)
{
    btl_job *other;
    btl_endpoint *self;
    setenv("SLURM_STEP_NUM_TASKS", "1", 1);
    MUST(try_join(NULL, " "));
    check_description("alone");
    MUST(btl_job_endpoint(us.job, 0, &self));
    CHECK(self == btl_self(me.module));
    MUST(btl_job_join(NULL, &other));
    MUST(btl_job_leave(other));
    MUST(leave_our_job());
}

RANKS_TEST(unit_job, refuses_a_launcher_that_it_cannot_talk_to, BARE_PROCESS)
{
    static const struct {
        const char *variable, *value, *words;
    } signs[] = {
        {"OMPI_COMM_WORLD_SIZE", "2", "OMPI_COMM_WORLD_SIZE"},
        {"SLURM_STEP_NUM_TASKS", "4", "--mpi=pmi"},
        {"PMI_SIZE", "2", "PMI_SIZE"},
        {"PMI_PORT", "127.0.0.1:1", "PMI_PORT"},
        {"PALS_RANKID", "0", "use --pmi=pmix"},
        {"PMI_FD", "999", "PMI_RANK"},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        setenv(signs[i].variable, signs[i].value, 1);
        REFUSED(try_join(NULL, " "), -ENOTSUP, signs[i].words);
        CHECK(!us.job);
        unsetenv(signs[i].variable);
    }
}

void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

RANKS_TEST(unit_job, refuses_pmix_without_its_server, BARE_PROCESS)
{
    /* libpmix never frees what it allocates when it starts, so LeakSanitizer must ignore that. */
    if (__lsan_disable)
        __lsan_disable();
    setenv("PMIX_RANK", "1", 1);
    REFUSED(try_join(NULL, " "), -ENOTSUP, "PMIx");
    if (__lsan_enable)
        __lsan_enable();
}

RANKS_TEST(unit_job, refuses_a_root_that_is_described_badly, BARE_PROCESS)
{
    REFUSED(try_join(NULL, "size=2 rank=0"), -EINVAL, "BTL_ROOT");
    REFUSED(try_join(NULL, "root=127.0.0.1:1 size=2"), -EINVAL, "BTL_RANK");
    REFUSED(try_join(NULL, "root=127.0.0.1:1 size=2 rank=2"), -EINVAL, "rank 2");
    REFUSED(try_join(NULL, "root=127.0.0.1 size=2 rank=1"), -EINVAL, "HOST:PORT");
    REFUSED(try_join(NULL, "root=127.0.0.1:65536 size=2 rank=1"), -EINVAL, "HOST:PORT");
    REFUSED(try_join(NULL, "colour=blue"), -EINVAL, "colour");
    REFUSED(btl_job_join(NULL, NULL), -EINVAL, "NULL");
    REFUSED(btl_job_leave(NULL), -EINVAL, "NULL");
}

static int gather_nothing(const void *mine, void *all, size_t size, void *data)
{
    (void)mine, (void)all, (void)size, (void)data;
    return -ENOLINK;
}

static int gather_backwards(const void *mine, void *all, size_t size, void *data)
{
    gather_by_harness(mine, all, size, data);
    memcpy((char *)all + me.rank * size, (char *)all + !me.rank * size, size);
    memcpy((char *)all + !me.rank * size, mine, size);
    return 0;
}

RANKS_TEST(unit_job, tells_what_went_wrong_in_the_callers_allgather, .start = START_BARE)
{
    REFUSED(try_join(gather_nothing, " "), -ENOLINK, "allgather");
    REFUSED(try_join(gather_backwards, " "), -EINVAL, "order of ranks");
    if (me.rank == 1)
        REFUSED(try_join(gather_by_harness, "provider=none"), -ENODEV, "none");
    else
        REFUSED(try_join(gather_by_harness, " "), -EREMOTEIO, "rank 1");
}

RANKS_TEST(unit_job, names_the_ranks_that_are_missing, .start = START_BARE)
{
    unsigned port = agree_on_port();
    /* Rank 2 must be there before rank 0's time runs out. */
    REFUSED(try_join(NULL, "root=127.0.0.1:%u rank=%d size=4 job_timeout=%ds", port, 2 * me.rank,
                     (me.rank ? 20 : 2) * slowness()),
            -ETIMEDOUT, "ranks 1, 3 of 4");
    barrier();
    if (me.rank == 1)
        REFUSED(try_join(NULL, "root=127.0.0.1:%u rank=1 size=2 job_timeout=50ms", port), -ETIMEDOUT, "rank 0");
}

static bool is_connected_to(unsigned port)
{
    char line[256], wanted[32];
    bool found = false;
    FILE *table = fopen("/proc/net/tcp", "r");
    CHECK(table);
    snprintf(wanted, sizeof wanted, ":%04X 01 ", port);
    while (!found && fgets(line, sizeof line, table))
        found = strstr(line, wanted);
    fclose(table);
    return found;
}

RANKS_TEST(job, starts_where_a_launch_was_killed, .ranks = 4, .start = START_BARE, .victims = 0xc)
{
    unsigned port = agree_on_port();
    if (me.rank >= 2) {
        MUST(join_at(port, me.rank - 2, 2));
        greet_everyone();
        barrier();
        FAIL("a job that lacks a rank gave %d", join_at(port, me.rank - 2, 3));
    }
    barrier();
    if (me.rank == 0) {
        QUIETLY_UNTIL(is_connected_to(port));
        stop_rank(3);
        kill_rank(2);
        kill_rank(3);
    }
    QUIETLY_UNTIL(rank_ended(2) && rank_ended(3));
    MUST(join_at(port, me.rank, 2));
    greet_everyone();
    MUST(leave_our_job());
}

JOB_TEST(job, makes_endpoints_on_first_use, .ranks = 4)
{
    btl_endpoint *endpoint, *again;
    uint64_t before = counters_of(me.module).endpoints;
    CHECK(before <= 1);
    MUST(btl_job_endpoint(us.job, rank_ahead(1), &endpoint));
    MUST(btl_job_endpoint(us.job, rank_ahead(1), &again));
    CHECK(endpoint == again);
    CHECK_EQ(btl_endpoint_proc(endpoint), rank_ahead(1));
    CHECK_EQ(counters_of(me.module).endpoints, before + 1);
    CHECK_EQ(counters_of(me.module).packets_sent, 0);
    REFUSED(btl_job_endpoint(us.job, me.ranks, &again), -EINVAL, "no rank 4");
    REFUSED(btl_job_endpoint(us.job, BTL_ANY_RANK, &again), -EINVAL, "no rank -1");
    quiet_barrier();
}

JOB_TEST(job, runs_no_handler_before_progress_and_delivers_before_leaving, .ranks = 2)
{
    static atomic_int count;
    btl_endpoint *other;
    MUST(btl_job_endpoint(us.job, !me.rank, &other));
    for (int i = 0; i < 10 && me.rank == 0; i++)
        RETRY(btl_send(me.context, other, 1, "early", 5, 0));
    quiet_barrier();
    MUST(btl_set_handler(me.module, 1, count_message, &count));
    MUST(leave_our_job());
    CHECK_EQ(count, me.rank ? 10 : 0);
}

JOB_TEST(job, leaving_waits_for_every_rank, .ranks = 3)
{
    atomic_bool *came = me.scratch;
    if (me.rank == 2) {
        step_for(me.context, 30);
        *came = true;
    }
    MUST(leave_our_job());
    CHECK(*came);
}

JOB_TEST(job, leaving_gives_up_after_job_timeout, .rank_params = {"job_timeout=50ms close_timeout=50ms"})
{
    atomic_bool *left = me.scratch;
    greet_everyone();
    if (me.rank == 0) {
        REFUSED(leave_our_job(), -ETIMEDOUT, "job_timeout");
        *left = true;
        return;
    }
    record_errors();
    UNTIL(*left);
    leave_our_job();
}

/* Imitates a busy host: the rank runs for a moment, and then pauses for longer than a closing peer waits for it. */
static void lose_the_processor(int signal)
{
    static int turns;
    int saved = errno;
    if (signal)
        poll(NULL, 0, 80);
    if (++turns < 15)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50 + 20 * me.rank}, NULL);
    errno = saved;
}

JOB_TEST(slow_job, leaving_succeeds_when_ranks_seldom_run, .ranks = 8)
{
    greet_everyone();
    barrier();
    if (me.rank % 2) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = lose_the_processor, .sa_flags = SA_RESTART}, NULL);
        lose_the_processor(0);
    }
    MUST(leave_our_job());
}

JOB_TEST(job, leaving_does_not_wait_for_a_dead_rank, .ranks = 4, .victims = 1 << 2)
{
    greet_everyone();
    lose_rank(2);
    CHECK_EQ(leave_our_job(), -ECONNRESET);
}

static void try_to_block(const struct btl_message *message, void *tried)
{
    btl_window *window;
    (void)message;
    REFUSED(btl_job_send(us.job, 0, "x", 1), -EDEADLK, "handler");
    REFUSED(btl_job_receive(us.job, &(int){0}, NULL, &(size_t){0}, 0), -EDEADLK, "handler");
    REFUSED(btl_window_create(us.team, &(struct btl_segment){NULL, 8}, 1, &window), -EDEADLK, "handler");
    REFUSED(btl_barrier(us.team, NULL), -EDEADLK, "handler");
    REFUSED(btl_job_leave(us.job), -EDEADLK, "handler");
    *(bool *)tried = true;
}

JOB_TEST(job, a_handler_cannot_block, .ranks = 1)
{
    bool tried = false;
    MUST(btl_set_handler(me.module, 1, try_to_block, &tried));
    RETRY(btl_send(me.context, btl_self(me.module), 1, NULL, 0, 0));
    UNTIL(tried);
}

RANKS_TEST(unit_job, meets_at_a_name_that_its_own_host_takes_for_loopback, .start = START_BARE)
{
    char hosts[] = "/tmp/btlofi-hosts-XXXXXX";
    if (count_entries("/proc/sys/net/ipv4/neigh") > 2 || unshare(CLONE_NEWNS) < 0 ||
        mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) < 0)
        SKIP("it takes a network of loopback alone, and an /etc/hosts of its own");
    int file = mkstemp(hosts);
    MUST(dprintf(file, "%s node0\n", me.rank == 0 ? "127.0.1.1" : "127.0.0.9"));
    MUST(mount(hosts, "/etc/hosts", "none", MS_BIND, NULL));
    unlink(hosts);
    close(file);
    MUST(try_join(NULL, "root=node0:%u rank=%d size=2", agree_on_port(), me.rank));
    MUST(leave_our_job());
}
