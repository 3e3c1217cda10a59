/* Signals between ranks that pass outside MPI, as folders in the working directory. */
#include "cases.h"
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 15 };

void mark(const char *marker)
{
    REQUIRE(mkdir(marker, 0700) == 0, "cannot make %s", marker);
}

void stay_away_until(const char *marker, enum pastime pastime)
{
    for (time_t end = time(NULL) + PATIENCE_SECONDS; rmdir(marker) != 0;) {
        REQUIRE(time(NULL) < end, "no other rank got as far as \"%s\" while this one stayed out of MPI", marker);
        if (pastime == SLEEPING)
            usleep(1000);
        for (volatile int step = 0; pastime == COMPUTING && step < 100000; step++)
            continue;
    }
}

void end_scene(const char *name, enum pastime pastime, bool stays_away)
{
    static int scene;
    char marker[128];
    snprintf(marker, sizeof marker, "%s, scene %d of pair %d", name, scene++, world.rank / 2);
    if (stays_away)
        stay_away_until(marker, pastime);
    else
        mark(marker);
}
