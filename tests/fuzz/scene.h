/* The state that the packet fuzzer feeds: rank 0 of a job, with operations of every kind pending on a channel to rank
 * 1. */
#pragma once
#include "job/job.h"
#include "support.h"
#include "tag/peer.h"

enum { REPLYING_TAG = 1, ANNOUNCING_TAG, PAYLOAD_SIZE = 256 << 10 };

/* The ids of two offers of the peer's that wait for their payloads. */
enum { MATCHED_OFFER = 7, UNMATCHED_OFFER };

/* The pending operations, in the order in which they are posted. */
enum pending {
    PENDING_SEND,
    PENDING_GET,
    PENDING_ATOMIC,
    PENDING_LARGE,
    PENDING_LIST,
    PENDING_FETCH,
    PENDING_FLUSH,
    PENDINGS
};

struct scene {
    btl_job *job;
    struct worker *worker;
    btl_endpoint *peer;
    uint32_t channel;
    struct key ours, accumulated, theirs;
    uint16_t operations[PENDINGS]; /* their ids on the wire */
    struct btl_completion completion;
    struct tag_receive posted_receive;
};

void scene_open(struct scene *scene);
void scene_close(struct scene *scene);
