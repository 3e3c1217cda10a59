/* What the tests of chains share. */
#pragma once
#include "joined.h"

/** Expands to two arguments: a list of one iovec, and its length. */
#define ONE_PIECE(start, size) &(struct iovec){start, size}, 1

/** A size too large to travel in a packet, so that the payload stays at its sender until the receiver asks for it. */
#define LARGE (300 * KIB)

static inline btl_chain *new_chain(uint32_t tag)
{
    btl_chain *chain;
    MUST(btl_chain_create(us.team, tag, &chain));
    return chain;
}

/** A chain of one task: a send of the buffer on the rank `sender`, and a wait for it on the other of two. */
static inline btl_chain *new_transfer(uint32_t tag, int sender, void *buffer, size_t size)
{
    btl_chain *chain = new_chain(tag);
    MUST((me.rank == sender ? btl_chain_send : btl_chain_wait)(chain, !me.rank, ONE_PIECE(buffer, size)));
    return chain;
}

/** Returns the status of one run. */
static inline int run_chain(btl_chain *chain)
{
    struct btl_completion done = {0};
    MUST(btl_chain_start(chain, &done));
    int status = btl_wait(me.context, &done, -1);
    CHECK_THAT(btl_done(&done), "the run gave %d and has not ended", status);
    return status;
}

static inline struct btl_block block_of(const struct remote *remote)
{
    return (struct btl_block){remote->address, remote->key};
}
