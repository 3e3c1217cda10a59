/* shmem_global_exit, and an exit with a failure.
 *
 * A PE that calls shmem_global_exit, or hears that one has, starts a thread, the *herald*, since the program's threads
 * may be anywhere. The herald passes the news on, flushes the output, and meets the other heralds at a barrier. After
 * that no output can be lost, and no PE takes another's exit for a failure. The caller then exits as usual, and the
 * *followers* at once. They part from the launcher in good order, or it would kill the caller in its exit handlers. */
#include "ending.h"
#include "output.h"
#include "teams.h"

#include <btl/message.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NEWS_TAG = 1 };

enum {
    MEETING_MS = 1500,  /* a herald waits this long for the others */
    PARTING_MS = 2500,  /* a PE stops waiting for its own herald, which may be stuck in a flush */
    CLEAN_UP_MS = 3000, /* the exit handlers of a PE that fails may be waiting for PEs that will never come */
};

enum role { RUNNING, FOLLOWER, CALLER, GONE };

static _Atomic enum role role;
static atomic_int news_status; /* the first that this PE has heard of, or given */
static int own_status;         /* the caller's */
static atomic_bool herald_has_ended, all_have_met;
static btl_team *heralds; /* NULL while closed */
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;

static int64_t now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static int ms_until(int64_t deadline)
{
    int64_t left = deadline - now_ms();
    return left > 0 ? (int)left : 0;
}

static void sleep_ms(int duration)
{
    struct timespec left = {duration / 1000, duration % 1000 * 1000000L};
    while (nanosleep(&left, &left) < 0)
        continue;
}

/* The thread takes none of the program's signals. */
static bool start_thread(void *(*body)(void *), intptr_t argument)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(&thread, NULL, body, (void *)argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

/* The PEs at each power of two ahead are told, so the news takes few steps, and gets round a PE that is stuck. */
static void pass_on_news(int64_t deadline)
{
    btl_context *context = runtime.info.context;
    int status = news_status;
    for (int step = 1; step < runtime.info.ranks; step *= 2) {
        btl_endpoint *peer;
        if (btl_job_endpoint(runtime.job, (runtime.info.rank + step) % runtime.info.ranks, &peer) < 0)
            continue;
        while (btl_send(context, peer, NEWS_TAG, &status, sizeof status, 0) == -EAGAIN && ms_until(deadline))
            btl_progress(context);
    }
    btl_push(context);
}

/* The completion is static, because it stays in use after a time-out. Our last messages may still be on their way when
 * the barrier has ended here; a PE that has exited no longer needs them, so the flush may fail. */
static bool meet(int64_t deadline)
{
    static struct btl_completion met;
    bool all_came = btl_barrier(heralds, &met) == 0 && btl_wait(runtime.info.context, &met, ms_until(deadline)) == 0;
    for (int step = 1; step < runtime.info.ranks; step *= 2) {
        for (int side = -1; side <= 1; side += 2) {
            btl_endpoint *peer;
            int pe = (runtime.info.rank + runtime.info.ranks + side * step) % runtime.info.ranks;
            if (btl_job_endpoint(runtime.job, pe, &peer) == 0)
                btl_flush_timed(runtime.info.context, peer, ms_until(deadline));
        }
    }
    return all_came;
}

/* A follower exits with 0 under a launcher, which would otherwise kill the caller of shmem_global_exit. */
static int followers_status(void)
{
    return strncmp(runtime.info.launcher, "pmi", 3) == 0 ? 0 : news_status;
}

/* Returns false if the program has called shmem_global_exit meanwhile, and so exits by itself. */
static bool commit_to_follow(void)
{
    enum role seen = FOLLOWER;
    return atomic_compare_exchange_strong(&role, &seen, GONE) || seen == GONE;
}

static void *run_herald(void *unused)
{
    int64_t deadline = now_ms() + MEETING_MS;
    pass_on_news(deadline);
    flush_output();
    all_have_met = meet(deadline);
    herald_has_ended = true;
    if (!commit_to_follow())
        return unused;
    btl_job_detach(runtime.job);
    flush_cxx_output();
    flush_output();
    _exit(followers_status());
}

/* A PE that ends here may not have left its launcher, which would then make up a status of its own for the job. */
static void *limit_herald(void *unused)
{
    sleep_ms(PARTING_MS);
    if (commit_to_follow())
        _exit(news_status);
    return unused;
}

/* Only the launcher can end a PE that has not answered. */
static void part_from_job(void)
{
    static bool has_parted;
    if (has_parted)
        return;
    has_parted = true;
    if (all_have_met) {
        btl_job_detach(runtime.job);
        return;
    }
    flush_cxx_output();
    flush_output();
    btl_job_abort(runtime.job, own_status, "shmem_global_exit");
}

/* A call that needs another PE can have no result any more, so it must not return.
 *
 * In the exiting thread it ends one exit handler: glibc goes on with the next when exit is called again. Any other
 * thread stops. An exit handler may join it, so it ends, but without pthread_exit, whose unwinding would run the
 * program's code. */
static _Noreturn void give_up(void)
{
    if (is_exiting_thread) {
        if (all_have_met)
            part_from_job();
        exit(own_status);
    }
    if (syscall(SYS_gettid) != getpid())
        syscall(SYS_exit, 0);
    for (;;)
        pause();
}

static void begin(int status)
{
    news_status = status;
    divert_errors(give_up);
    if (!start_thread(run_herald, 0) || !start_thread(limit_herald, 0))
        abort_job(status, "shmem_global_exit");
}

static void hear_news(const struct btl_message *message, void *data)
{
    int status;
    (void)data;
    if (message->size != sizeof status || !atomic_compare_exchange_strong(&role, &(enum role){RUNNING}, FOLLOWER))
        return;
    memcpy(&status, message->data, sizeof status);
    begin(status);
}

DEFINE(void, global_exit, (int status))
{
    if (!runtime.pes)
        exit(status);
    enum role before = role;
    while (before < CALLER && !atomic_compare_exchange_weak(&role, &before, CALLER))
        continue;
    if (before >= CALLER)
        give_up();
    own_status = status;
    if (before == RUNNING)
        begin(status);
    for (int64_t deadline = now_ms() + PARTING_MS; !herald_has_ended && ms_until(deadline);)
        sleep_ms(1);
    divert_errors(give_up);
    is_exiting_thread = true;
    exit(status);
}

void ending_finish(void)
{
    if (!is_exiting_thread)
        give_up();
    part_from_job();
}

void ending_open(void)
{
    int *pes = must_allocate((size_t)runtime.info.ranks, sizeof *pes);
    for (int pe = 0; pe < runtime.info.ranks; pe++)
        pes[pe] = pe;
    must(btl_team_create_keyed(runtime.job, pes, (size_t)runtime.info.ranks, KEY_OF_ENDING, &heralds));
    free(pes);
    must(btl_set_handler(runtime.info.module, NEWS_TAG, hear_news, NULL));
}

void ending_close(void)
{
    pthread_mutex_lock(&closing);
    must(btl_team_destroy(heralds));
    heralds = NULL;
    pthread_mutex_unlock(&closing);
}

void ending_fail(int status)
{
    fprintf(stderr, "libbtlshmem: PE %d: exit: it ends with status %d before shmem_finalize\n", runtime.info.rank,
            status);
    flush_cxx_output();
    abort_job(status, "exit");
}

static void *limit_clean_up(void *status)
{
    sleep_ms(CLEAN_UP_MS);
    pthread_mutex_lock(&closing);
    if (heralds && !is_dying())
        ending_fail((int)(intptr_t)status);
    pthread_mutex_unlock(&closing);
    return NULL;
}

void ending_limit_clean_up(int status)
{
    if (!start_thread(limit_clean_up, status))
        ending_fail(status);
}
