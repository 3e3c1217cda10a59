#include "run/run.h"
#include <dirent.h>
#include <stdlib.h>
#include <sys/wait.h>

/* Returns whether it found a child to kill. */
static bool kill_children(void)
{
    bool found = false;
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        /* waitid succeeds only for a child, whose pid cannot pass to another process before we reap it. */
        if (pid > 0 && waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            kill(pid, SIGKILL) == 0) {
            waitpid(pid, NULL, 0);
            found = true;
        }
    }
    closedir(processes);
    return found;
}

/* A subreaper inherits the children of each one that it kills, whatever session they have moved to. */
void kill_descendants(void)
{
    while (kill_children())
        continue;
}
