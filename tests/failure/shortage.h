/* Makes one of this thread's allocations fail. Those of libfabric and other shared libraries are left alone. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/** Begins to count allocations. The one numbered `doomed`, from 0, fails. */
void shortage_begin(unsigned doomed);

struct shortage {
    bool struck;   /* the doomed allocation was reached */
    size_t leaked; /* allocations since the beginning that were not freed */
};

struct shortage shortage_end(void);
