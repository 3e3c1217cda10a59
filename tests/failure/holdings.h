/* What this rank's module holds, read from its insides. */
#pragma once
#include <btl/btl.h>

/** The channels, fragments and operations are those of me.context. */
struct holdings {
    size_t channels, fragments, operations;
    size_t endpoints, strangers;
    size_t stranger_credits; /* left in the pool */
    size_t credits_given;    /* on each lane, over all channels */
};

struct holdings holdings(void);
