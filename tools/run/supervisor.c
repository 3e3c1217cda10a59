/* Watches the ranks, and ends the job. */
#include "run/pmi.h"
#include "run/run.h"
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_SECONDS = 1, TERMINATION_SECONDS = 2 };
enum { UNDECIDED = -1, SIGNALS = -1 };

/* SIGALRM ends each stage after the first. */
enum stage {
    RUNNING,
    GRACE,       /* the ranks may say what went wrong, flush their output and exit */
    TERMINATING, /* they have had SIGTERM */
};

struct supervisor {
    const struct job *job;
    struct pmi *pmi;
    pid_t *pids; /* by rank; 0 once reaped */
    int *sockets;
    int epoll, signals;
    int living;
    int status;
    enum stage stage;
};

static void signal_ranks(const struct supervisor *self, int signal)
{
    for (int rank = 0; rank < self->job->ranks; rank++)
        if (self->pids[rank])
            kill(self->pids[rank], signal);
}

static void begin_grace(struct supervisor *self)
{
    if (self->stage == RUNNING) {
        self->stage = GRACE;
        alarm(GRACE_SECONDS);
    }
}

static void terminate(struct supervisor *self)
{
    self->stage = TERMINATING;
    signal_ranks(self, SIGTERM);
    alarm(TERMINATION_SECONDS);
}

static void note_abort(struct supervisor *self, int rank, int code)
{
    if (self->status == UNDECIDED) {
        self->status = code & 0xff;
        if (code != 0)
            warnx("rank %d has aborted the job with status %d", rank, self->status);
    }
    begin_grace(self);
}

static void serve_rank(struct supervisor *self, int rank)
{
    int code = 0;
    enum pmi_news news = pmi_serve(self->pmi, rank, &code);
    if (news == PMI_ABORTED)
        note_abort(self, rank, code);
    if (news == PMI_HUNG_UP) {
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, self->sockets[rank], NULL);
        shutdown(self->sockets[rank], SHUT_RDWR);
    }
}

static void note_ending(struct supervisor *self, int rank, int ending)
{
    /* The rank may have aborted the job just before it ended. */
    serve_rank(self, rank);
    self->pids[rank] = 0;
    self->living--;
    pmi_rank_ended(self->pmi, rank);
    if (ending == 0 || self->stage != RUNNING)
        return;
    if (WIFSIGNALED(ending))
        warnx("rank %d has died: %s", rank, strsignal(WTERMSIG(ending)));
    else
        warnx("rank %d has exited with status %d", rank, WEXITSTATUS(ending));
    if (self->status == UNDECIDED)
        self->status = WIFSIGNALED(ending) ? 128 + WTERMSIG(ending) : WEXITSTATUS(ending);
    if (!self->job->keeps_going)
        begin_grace(self);
}

/* Reaps one child, or any with -1, if it has ended. A child that is no rank is an orphan that we have inherited. */
static bool reap(struct supervisor *self, pid_t child)
{
    int ending;
    pid_t pid = waitpid(child, &ending, WNOHANG);
    for (int rank = 0; pid > 0 && rank < self->job->ranks; rank++)
        if (self->pids[rank] == pid)
            note_ending(self, rank, ending);
    return pid > 0;
}

static void take_signal(struct supervisor *self)
{
    struct signalfd_siginfo signal;
    must((int)read(self->signals, &signal, sizeof signal), "signalfd");
    if (signal.ssi_signo == SIGCHLD) {
        /* Of several children that have ended, the signal names the first. */
        reap(self, (pid_t)signal.ssi_pid);
        while (reap(self, -1))
            continue;
    } else if (signal.ssi_signo != SIGALRM) {
        signal_ranks(self, (int)signal.ssi_signo);
    } else if (self->stage == TERMINATING) {
        signal_ranks(self, SIGKILL);
    } else {
        terminate(self);
    }
}

static void watch(const struct supervisor *self, int descriptor, int source)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = source};
    must(epoll_ctl(self->epoll, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
}

static void start(struct supervisor *self)
{
    const struct job *job = self->job;
    sigset_t caught = job->caught, blocked;
    sigaddset(&caught, SIGALRM);
    /* A message to a closed pipe, or to the terminal from the background, must not kill or stop us. */
    blocked = caught;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    must(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
    must(prctl(PR_SET_PDEATHSIG, SIGCHLD), "prctl");

    self->pids = must_allocate((size_t)job->ranks, sizeof *self->pids);
    self->sockets = must_allocate((size_t)job->ranks, sizeof *self->sockets);
    start_ranks(job, self->pids, self->sockets);
    /* The ranks stay in the front's process group, which may own the terminal. We leave, to outlive a kill of it. */
    setpgid(0, 0);

    self->pmi = pmi_create(job->ranks, self->sockets);
    self->epoll = must(epoll_create1(0), "epoll_create1");
    self->signals = must(signalfd(-1, &caught, 0), "signalfd");
    watch(self, self->signals, SIGNALS);
    for (int rank = 0; rank < job->ranks; rank++)
        watch(self, self->sockets[rank], rank);
}

int supervise(const struct job *job)
{
    struct supervisor self = {.job = job, .living = job->ranks, .status = UNDECIDED};
    start(&self);
    while (self.living > 0) {
        /* Events come one at a time and in order, so that the first failure decides the status. */
        struct epoll_event event;
        if (getppid() != job->front && self.stage != TERMINATING)
            terminate(&self);
        if (epoll_wait(self.epoll, &event, 1, -1) < 1)
            continue;
        if (event.data.fd == SIGNALS)
            take_signal(&self);
        else
            serve_rank(&self, event.data.fd);
    }
    kill_descendants();
    pmi_destroy(self.pmi);
    free(self.pids);
    free(self.sockets);
    return self.status == UNDECIDED ? 0 : self.status;
}
