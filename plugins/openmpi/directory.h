/* Where processes leave their addresses for each other. */
#pragma once
#include "plugin.h"

#include <opal/util/proc.h>

enum listing {
    LISTING_FIRST,      /* the address that a process starts with, for everybody */
    LISTING_OWN_JOB,    /* the one that it has after opening the fabric, for its own job */
    LISTING_OTHER_JOBS, /* the same for other jobs */
    LISTINGS,
};

/* Enters our address. `first` is our first one, which tells us from an earlier process of our name. Returns whether the
 * launcher took it. */
bool directory_enter(enum listing listing, struct btl_address first, struct btl_address address);

/* Returns a process's address, whose bytes the caller frees; they are NULL if there is none yet. `first` is that
 * process's first address, and is not used for LISTING_FIRST. */
struct btl_address directory_find(enum listing listing, opal_process_name_t name, struct btl_address first);
