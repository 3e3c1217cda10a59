/* The budget: how many bytes of tagged messages a peer may send before they are received. Credits bound the packets
 * that wait to be read, and this bounds what is kept of them afterwards. A lease raises both. */
#pragma once
#include "channel/channel.h"

enum {
    BUDGET = 512 << 10,
    /* What a message costs beside its bytes. */
    MESSAGE_COST = 128,
};

static inline size_t budget_with_lease(const struct channel *channel, unsigned credits)
{
    return BUDGET + credits * channel->worker->shared->max_eager;
}

/* What the peer allows us now. */
static inline size_t budget_limit(const struct channel *channel)
{
    return budget_with_lease(channel, channel->lease.held.limit[0]);
}

static ALWAYS_INLINE bool budget_allows(const struct channel *channel, enum space space, size_t cost)
{
    size_t spent = channel->lease.budgets[space].spent + cost;
    return likely(spent <= BUDGET) || spent <= budget_limit(channel);
}

static ALWAYS_INLINE void budget_spend(struct channel *channel, enum space space, size_t cost)
{
    channel->lease.budgets[space].spent += cost;
}

/* Books a message of the peer's. Returns false if the peer has overspent. */
static ALWAYS_INLINE bool budget_charge(struct channel *channel, enum space space, size_t cost)
{
    size_t owed = channel->lease.budgets[space].owed + cost;
    if (unlikely(owed > BUDGET) && owed > budget_with_lease(channel, channel->lease.lent))
        return false;
    channel->lease.budgets[space].owed = owed;
    return true;
}

/* lease.c. Tells the peer of what has been received. On the operation lane that shares the next message's packet. */
COLD void budget_send_refund(struct channel *channel, enum space space, enum lane lane);
const char *budget_read_refund(struct channel *channel, enum lane lane, const char *at, const char *end);

/* A message that was charged for has been received or dropped. A refund leaves when it is three eighths of what the
 * messages that still wait have left of the budget. */
static ALWAYS_INLINE void budget_refund(struct channel *channel, enum space space, size_t cost)
{
    size_t due = channel->lease.budgets[space].to_refund += cost;
    if (unlikely(due >= BUDGET / 32) && 5 * due + 3 * channel->lease.budgets[space].owed >= 3 * (size_t)BUDGET)
        budget_send_refund(channel, space, LANE_RESULT);
}

/* Call it before a large message is posted. A refund that goes along with that spares a packet later. */
static inline void budget_refund_early(struct channel *channel, enum space space)
{
    if (channel->lease.budgets[space].to_refund >= BUDGET / 8)
        budget_send_refund(channel, space, LANE_OPERATION);
}
