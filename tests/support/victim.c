#include "victim.h"
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void serve(void)
{
    give_way_unless(btl_progress(me.context) > 0);
}

void serve_for_ever(void)
{
    for (;;)
        btl_wait(me.context, NULL, -1);
}

void sleep_for_ever(void)
{
    for (;;)
        pause();
}

static pid_t fork_dependant(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

pid_t spawn(void (*life)(void))
{
    CHECK(!me.module);
    pid_t child = fork_dependant();
    if (child == 0) {
        life();
        _exit(0);
    }
    return child;
}

void reap(pid_t child, int signal)
{
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_THAT(signal ? WIFSIGNALED(status) && WTERMSIG(status) == signal : status == 0,
               "a child ended with wait status %#x", status);
}

void leave_host(void)
{
    if (link_is("shm"))
        SKIP("shm reaches no other host");
    if (unshare(CLONE_NEWPID) < 0)
        SKIP("no pid namespace can be made: %s", strerror(errno));
    sigset_t order;
    sigemptyset(&order);
    sigaddset(&order, SIGUSR1);
    sigprocmask(SIG_BLOCK, &order, NULL);
    pid_t child = fork_dependant();
    if (child == 0)
        return;
    /* This process stays behind as the rank, and ends only after the child. */
    sigwait(&order, &(int){0});
    kill(child, SIGKILL);
    reap(child, SIGKILL);
    _exit(0);
}

void kill_remote_rank(int rank)
{
    CHECK_EQ(kill(pid_of(rank), SIGUSR1), 0);
    QUIETLY_UNTIL(rank_ended(rank));
}

void skip_if_halting_hangs_provider(void)
{
    if (link_is("shm"))
        SKIP("a peer that is halted inside the shm provider can hang or deafen the others there");
}
