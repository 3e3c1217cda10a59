/* The files that the shm provider leaves behind a killed process. */
#include "support/harness.h"
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A second name for our own endpoint's file looks just like one that an earlier process with our pid has left. */
RANKS_TEST(shm_names, that_a_dead_process_has_left_are_passed_over, .ranks = 1)
{
    char pattern[64], left[128];
    glob_t found;
    if (!link_is("shm"))
        SKIP("only the shm provider names files by the pid");
    snprintf(pattern, sizeof pattern, "/dev/shm/%d:*", getpid());
    CHECK_EQ(glob(pattern, 0, NULL, &found), 0);
    const char *ours = found.gl_pathv[found.gl_pathc - 1], *count = strrchr(ours, ':') + 1;
    snprintf(left, sizeof left, "%.*s%ld", (int)(count - ours), ours, strtol(count, NULL, 10) + 1);
    CHECK_EQ(link(ours, left), 0);
    globfree(&found);
    MUST(close_module());
    int status = open_with(NULL, 0, 0, &me.module);
    unlink(left);
    MUST(status);
}
