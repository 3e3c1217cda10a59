/* Makes each of this thread's allocations fail in turn. Those of libfabric and other shared libraries are
 * left alone. */
#pragma once
#include "victim.h"

/** A series of rounds, in which round N fails allocation N. Start it zeroed. It is over after a round that made too few
 * allocations for any to fail. */
struct shortage {
    unsigned round, errors;
    bool over;
};

/** Begins a round: the allocation that has the round's number will fail. */
void shortage_begin(const struct shortage *shortage);

/** Ends a round. Its status must be 0, or -ENOMEM if an allocation failed, and it must have freed all that it
 * allocated. */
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
