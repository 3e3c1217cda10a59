/* Makes each of this thread's allocations fail in turn. Those of libfabric and other shared libraries are left alone.
 */
#pragma once
#include "victim.h"

/** A series of rounds, zeroed at first. It is over after one that made too few allocations for any to fail. */
struct shortage {
    unsigned round, errors;
    bool over;
};

/** The allocation that has the round's number will fail. */
void shortage_begin(const struct shortage *shortage);

/** The round must have given 0 or, after a failed allocation, -ENOMEM; and have freed all that it allocated. */
void shortage_end(struct shortage *shortage, int status);

/* Leaves the function with the result of a call that fails. */
#define TRY(call)                            \
    do {                                     \
        int tried_;                          \
        note_place(HERE);                    \
        while ((tried_ = (call)) == -EAGAIN) \
            serve();                         \
        if (tried_ < 0)                      \
            return tried_;                   \
    } while (0)
