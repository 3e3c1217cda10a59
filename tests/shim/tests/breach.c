/* Catches the shim's abort, and checks what it said. */
#include "rig.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_bool has_aborted;

/* The thread that aborts, which may be the NIC's, stays here. */
static void on_abort(int signal_number)
{
    (void)signal_number;
    has_aborted = true;
    for (;;)
        pause();
}

static void *commit(void *data)
{
    const struct breach *breach = data;
    breach->commit();
    FAIL("the shim let \"%s\" pass", breach->words);
}

void commit_breach(void)
{
    const struct breach *breach = me.plan->data;
    int log = memfd_create("stderr", 0), saved = dup(STDERR_FILENO);
    pthread_t thread;
    CHECK(log >= 0 && saved >= 0);
    dup2(log, STDERR_FILENO);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    CHECK_EQ(pthread_create(&thread, NULL, commit, (void *)breach), 0);
    QUIETLY_UNTIL(has_aborted);
    dup2(saved, STDERR_FILENO);
    char text[512] = "";
    CHECK(pread(log, text, sizeof text - 1, 0) > 0);
    CHECK_THAT(strstr(text, breach->words), "expected \"%s\", but the shim said: %s", breach->words, text);
}
