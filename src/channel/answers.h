/* The result lane: what the target of a record says back about it. */
#pragma once
#include "channel/channel.h"

/* Sends a higher floor's own answer, which has a head alone. */
void channel_post_result(struct channel *channel, struct record record, const void *head);
/* Ends the peer's operation, which awaits `size` bytes of result. */
void channel_answer(struct channel *channel, uint16_t operation, const void *result, size_t size);
void channel_answer_packed(struct channel *channel, uint16_t operation, struct btl_packer *result);
/* Fails the peer's operation, which awaits a result. */
COLD void channel_decline(struct channel *channel, uint16_t operation, int status);
/* Tells the peer that a record which awaits no result, in the packet being read, could not be carried out. */
COLD void channel_fault(struct channel *channel, enum lane lane, uint16_t operation, int status);
