/* The ways in which ranks learn each other's addresses. */
#pragma once
#include "wire/address.h"
#include <btl/job.h>

enum { LARGEST_ADDRESS = BTL_MAX_ADDRESS_SIZE, MOST_RANKS = 1 << 24 };

struct launcher {
    const struct launcher_ops *ops;
    int rank, ranks;
    /* Every rank's address, `stride` bytes apart, where the exchange brings them all at once. */
    char *table;
    size_t stride;
    struct btl_job_options options;
    const struct params *params;
    unsigned exchange; /* counts this process's jobs, for a launcher whose keys can be written only once */
    bool joined;
};

struct launcher_ops {
    const char *name;
    /* Publishes our address, and waits until every rank has. NULL tells the others that we cannot join. */
    int (*exchange)(struct launcher *launcher, const struct address *address, uint64_t deadline);
    /* Where there is no table: gives one address's size, and the address in LARGEST_ADDRESS bytes of room. */
    int (*look_up)(struct launcher *launcher, int rank, char *address);
    /* Sets a flag for each rank on this host, or returns false. May be NULL. */
    bool (*find_neighbours)(struct launcher *launcher, bool *is_local);
    /* May be NULL. */
    void (*close)(struct launcher *launcher);
};

/* Tells from the options, parameters and environment which to use, and learns the rank and size. */
int launcher_open(struct launcher *launcher, const struct btl_job_options *options, const struct params *params);
void launcher_close(struct launcher *launcher);

/* Only a rank that has joined says goodbye to its launcher. Otherwise the launcher ends the other ranks. */
static inline void launcher_note_joined(struct launcher *launcher)
{
    launcher->joined = true;
}

int launcher_allocate_table(struct launcher *launcher, size_t stride);

/* States which ranks did not come in time, and returns -ETIMEDOUT. */
int launcher_name_missing(struct launcher *launcher, bool (*has_come)(void *data, int rank), void *data);

int root_open(struct launcher *launcher);
int pmi1_open(struct launcher *launcher);
int pmix_open(struct launcher *launcher);
