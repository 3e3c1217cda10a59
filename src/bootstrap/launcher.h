/* The ways in which ranks learn each other's addresses. */
#pragma once
#include "wire/address.h"
#include <btl/job.h>

enum { LARGEST_ADDRESS = BTL_MAX_ADDRESS_SIZE, MOST_RANKS = 1 << 24 };

struct launcher {
    const struct launcher_ops *ops;
    int rank, ranks;
    /* Every rank's address, `stride` bytes apart. It is NULL for a launcher that has `look_up`. */
    char *table;
    size_t stride;
    struct btl_job_options options;
    const struct params *params;
    unsigned exchange; /* numbers this process's jobs, since a launcher's keys can be written only once */
    bool joined;
};

struct launcher_ops {
    const char *name;
    /* Publishes our address, and waits until every rank has. A NULL address says that this rank cannot join. */
    int (*exchange)(struct launcher *launcher, const struct address *address, uint64_t deadline);
    /* For a launcher with no table: writes a rank's address, at most LARGEST_ADDRESS bytes, and returns its size. */
    int (*look_up)(struct launcher *launcher, int rank, char *address);
    /* Sets a flag for each rank on this host, or returns false. May be NULL. */
    bool (*find_neighbours)(struct launcher *launcher, bool *is_local);
    /* May be NULL. */
    void (*close)(struct launcher *launcher);
    /* Asks the launcher to end every rank. May be NULL. */
    void (*abort)(int code, const char *reason);
    /* Tells the launcher that this process has finished, whoever else in it still uses the launcher. May be NULL. */
    void (*detach)(struct launcher *launcher);
};

/* Chooses the launcher from the options, parameters and environment, and learns our rank and the job's size. */
int launcher_open(struct launcher *launcher, const struct btl_job_options *options, const struct params *params);
void launcher_close(struct launcher *launcher);

/* Only a rank that has joined finalises with its launcher. If one exits without that, the launcher ends the others. */
static inline void launcher_note_joined(struct launcher *launcher)
{
    launcher->joined = true;
}

/* Whether the launcher says, before any exchange, that it has put every rank on this host. */
bool launcher_has_one_host(struct launcher *launcher);

void launcher_abort(const struct launcher *launcher, int code, const char *reason);

int launcher_allocate_table(struct launcher *launcher, size_t stride);

/* States which ranks did not join in time, and returns -ETIMEDOUT. `reason` is NULL unless the caller knows why. */
int launcher_name_missing(struct launcher *launcher, bool (*has_joined)(void *data, int rank), void *data,
                          const char *reason);

int root_open(struct launcher *launcher);
int pmi1_open(struct launcher *launcher);
int pmix_open(struct launcher *launcher);

/* mapping.c. Fills in a host's number for each rank. Returns false if the text is malformed. */
bool mapping_parse(const char *text, long *hosts, int ranks);
