/* allow_ptrace. Under Yama, cross-memory attach needs leave to trace, which a process can give to one other process and
 * its descendants. We give it to the launcher, for as long as some module wants that. */
#include "link/local/local.h"
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;

/* Finds the entry that begins with `start` in one of a process's files. The caller frees it. */
static char *find_entry(pid_t pid, const char *file, char separator, const char *start)
{
    char path[64], *entry = NULL;
    size_t room = 0;
    bool is_found = false;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    FILE *stream = fopen(path, "re");
    while (stream && !is_found && getdelim(&entry, &room, separator, stream) > 0)
        is_found = strncmp(entry, start, strlen(start)) == 0;
    if (stream)
        fclose(stream);
    if (!is_found)
        free(entry);
    return is_found ? entry : NULL;
}

static pid_t parent_of(pid_t pid)
{
    char *line = find_entry(pid, "status", '\n', "PPid:");
    pid_t parent = line ? (pid_t)strtol(line + strlen("PPid:"), NULL, 10) : 0;
    free(line);
    return parent;
}

/* Whether a process was started with the same rank as we were, as a wrapper between the launcher and us is. */
static bool has_our_rank(pid_t pid, const char *variable)
{
    char start[32];
    int length = snprintf(start, sizeof start, "%s=", variable);
    char *entry = find_entry(pid, "environ", '\0', start);
    const char *ours = getenv(variable);
    bool has = entry && ours && strcmp(entry + length, ours) == 0;
    free(entry);
    return has;
}

/* Returns 0 for an orphan with no rank, since every process descends from its new parent. */
static pid_t find_launcher(void)
{
    static const char *const variables[] = {"BTL_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    pid_t pid = getppid();
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (!getenv(variables[i]))
            continue;
        while (has_our_rank(pid, variables[i]) && parent_of(pid) > 1)
            pid = parent_of(pid);
        return pid;
    }
    return pid > 1 ? pid : 0;
}

/* prctl fails where there is no Yama, and is then not needed. */
void tracing_allow(void)
{
    pthread_mutex_lock(&mutex);
    users++;
    prctl(PR_SET_PTRACER, (unsigned long)find_launcher(), 0, 0, 0);
    pthread_mutex_unlock(&mutex);
}

void tracing_end(void)
{
    pthread_mutex_lock(&mutex);
    if (--users == 0)
        prctl(PR_SET_PTRACER, 0, 0, 0, 0);
    pthread_mutex_unlock(&mutex);
}
