/* An input is a series of packets from one peer, each after a prefix that gives its size. Unless the prefix says RAW,
 * the target fills in what a real peer would know: the token, the channel, the next sequence number, and seals. The
 * first prefix also says whether the link is a fabric. */
#include "atomics/accumulate.h"
#include "job/agreement.h"
#include "scene.h"
#include <stdlib.h>

enum { RAW = 1 << 0, NO_PROGRESS = 1 << 1, FABRIC = 1 << 2, ATOMIC_TYPE_SHIFT = 3, ATOMIC_FETCHES = 0x80 };

struct prefix {
    uint16_t size;
    uint8_t flags, unused[5];
};

static struct scene scene;

static void reseal(char *at, const char *end)
{
    for (; at + sizeof(uint32_t) <= end; at += 8) {
        struct key *key = (struct key *)at;
        if (at + sizeof *key <= end && key->stamp == KEY_STAMP)
            key->seal = key_seal(key, scene.peer->owner);
        else if (*(uint32_t *)(void *)at == ADDRESS_MAGIC)
            reseal_address(at, (size_t)(end - at));
    }
}

/* Fills in what a real peer would know. The input's channel and sequence number are offsets from the right ones. */
static void fill_in(struct packet_header *header, size_t size)
{
    header->token = scene.worker->token;
    header->version = WIRE_VERSION;
    if (header->channel != NO_CHANNEL)
        header->channel += scene.channel;
    const struct channel *channel = channel_by_id(scene.worker, header->channel);
    if (channel && (header->form & PACKET_TYPE) < LANES)
        header->sequence += channel->receive.lanes[header->form & PACKET_TYPE].next_to_arrive;
    if ((header->form & PACKET_TYPE) == PACKET_HELLO && size >= sizeof *header + sizeof(struct greeting))
        ((struct greeting *)(header + 1))->token = header->token;
    reseal((char *)(header + 1), (char *)header + size);
}

static void play(const uint8_t *data, size_t size)
{
    for (struct prefix prefix; size >= sizeof prefix; data += prefix.size, size -= prefix.size) {
        memcpy(&prefix, data, sizeof prefix);
        data += sizeof prefix;
        size -= sizeof prefix;
        prefix.size = (uint16_t)min_u64(prefix.size, size);
        void *packet = copy_of(data, prefix.size);
        if (!(prefix.flags & RAW) && prefix.size >= sizeof(struct packet_header))
            fill_in(packet, prefix.size);
        worker_deliver(scene.worker, packet, prefix.size);
        free(packet);
        if (!(prefix.flags & NO_PROGRESS))
            btl_progress(context_of(scene.worker));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void_link_is_fabric = size >= sizeof(struct prefix) && (data[offsetof(struct prefix, flags)] & FABRIC);
    scene_open(&scene);
    play(data, size);
    scene_close(&scene);
    return 0;
}

/* The seeds follow. Each must be accepted without a drop, and together they must reach every reader of records. */
static bool reached[LANES][RECORD_KINDS];

static void seed_packet(unsigned form, uint32_t channel, const void *body, size_t size)
{
    uint8_t input[512];
    struct packet_header header = {.channel = channel, .form = form};
    struct prefix prefix = {.size = (uint16_t)(sizeof header + size), .flags = void_link_is_fabric ? FABRIC : 0};
    memcpy(mempcpy(mempcpy(input, &prefix, sizeof prefix), &header, sizeof header), body, size);
    seed(input, sizeof prefix + prefix.size);
    scene_open(&scene);
    uint64_t before = worker_counted(scene.worker, COUNT_packets_received);
    play(input, sizeof prefix + prefix.size);
    EXPECT(worker_counted(scene.worker, COUNT_packets_received) == before + 1 &&
           worker_counted(scene.worker, COUNT_packets_dropped) == 0);
    scene_close(&scene);
}

static void seed_record(enum lane lane, struct record record, const void *head, const void *body)
{
    _Alignas(8) char bytes[256];
    record_write(bytes, RECORD_PARTS(record, head, body));
    seed_packet(lane, 0, bytes, record_span(record.head, record.body));
    reached[lane][record.kind] = true;
}

static void seed_offer(enum lane lane, unsigned tag, struct offer offer, const struct key *key, uint64_t body)
{
    struct {
        struct offer offer;
        struct key key;
    } head = {offer, key ? *key : (struct key){0}};
    seed_record(lane, (struct record){RECORD_OFFER, tag, 0, key ? sizeof head : sizeof offer, sizeof body}, &head,
                &body);
}

static void seed_messages(const struct key *theirs)
{
    for (unsigned tag = 0; tag <= ANNOUNCING_TAG; tag++) {
        seed_record(LANE_REQUEST, (struct record){RECORD_MESSAGE, tag, 1, 4, 4}, "head", "body");
        seed_offer(LANE_REQUEST, tag, (struct offer){1, theirs->size, .flags = OFFER_CONFIRMED}, theirs, 0);
        seed_offer(LANE_REQUEST, tag, (struct offer){1, 8, .flags = OFFER_CONFIRMED}, NULL, 0);
    }
    seed_record(LANE_REPLY, (struct record){RECORD_MESSAGE, REPLYING_TAG, 0, 0, 4}, "", "body");
    for (enum notice_kind kind = NOTICE_LOST; kind < NOTICE_KINDS; kind++)
        seed_record(LANE_RESULT,
                    (struct record){RECORD_NOTICE, kind, 0, sizeof(struct notice_head), agreement_body_size(2)},
                    &(struct notice_head){.id = 1, .number = 2, .status = -EIO}, (char[64]){1});
    /* An ask, and then a grant and a return, which may be of no more than was asked for or lent. */
    for (unsigned step = 0; step < 3; step++)
        seed_record(LANE_RESULT, (struct record){RECORD_LEASE, step, 0, 8, 0}, &(uint64_t){step ? 0 : 64}, "");
}

/* In each space a receive is posted for tag 0, and none for tag 1. */
static void seed_tagged(const struct key *theirs)
{
    for (enum space space = 0; space < SPACES; space++) {
        for (uint64_t tag = 0; tag < 2; tag++) {
            seed_record(LANE_OPERATION, whole_record(space, 4), &tag, "body");
            seed_offer(LANE_OPERATION, space, (struct offer){1, .size = theirs->size}, theirs, tag);
            seed_offer(LANE_OPERATION, space, (struct offer){1, 8, 8, .flags = OFFER_CONFIRMED | OFFER_SYNC}, NULL,
                       tag);
            seed_offer(LANE_OPERATION, space, (struct offer){1, .error = EIO}, NULL, tag);
        }
        for (enum lane lane = LANE_OPERATION; lane < LANES; lane++)
            seed_record(lane, (struct record){RECORD_REFUND, space, 0, 8, 0}, &(uint64_t){MESSAGE_COST}, "");
    }
}

static void seed_transfers(const struct key *theirs)
{
    for (uint64_t id = MATCHED_OFFER; id <= UNMATCHED_OFFER; id++) {
        seed_record(LANE_OPERATION, (struct record){RECORD_PART, SPACE_PROGRAM, 0, sizeof(struct part_head), 4},
                    &(struct part_head){id, 0, MESSAGE_COST + 4}, "part");
        for (enum step_kind kind = STEP_KEY; kind <= STEP_RECALL; kind++)
            seed_record(
                LANE_OPERATION,
                (struct record){RECORD_STEP, kind, 0, sizeof(struct step), kind == STEP_KEY ? sizeof *theirs : 0},
                &(struct step){id, .status = -EIO}, theirs);
    }
    /* Our own transfers have the first ids. */
    for (uint64_t id = 1; id <= 3; id++)
        for (enum step_kind kind = STEP_CLEAR; kind <= STEP_DONE; kind++)
            seed_record(LANE_RESULT, (struct record){RECORD_STEP, kind, 0, sizeof(struct step), 0},
                        &(struct step){id, .to = PAYLOAD_SIZE}, "");
}

static void seed_operations(const struct scene *model)
{
    const uint16_t *ids = model->operations;
    struct record_target target = {model->ours.grant.id, model->ours.base + model->ours.size - 8};
    unsigned add = BTL_ADD | BTL_UINT64 << ATOMIC_TYPE_SHIFT | ATOMIC_FETCHES;
    seed_record(LANE_OPERATION, (struct record){RECORD_PUT, 0, 0, sizeof target, 8}, &target, "8 bytes");
    seed_record(LANE_OPERATION, (struct record){RECORD_GET, 0, 1, sizeof target, 8}, &target, &(uint64_t){8});
    struct run_head run = {target.region, 8};
    seed_record(LANE_OPERATION, (struct record){RECORD_PUT_RUN, 0, 0, sizeof run, 16}, &run,
                (uint64_t[]){target.address, 1});
    seed_record(LANE_OPERATION, (struct record){RECORD_GET_RUN, 0, 1, sizeof run, 8}, &run, &target.address);
    seed_record(LANE_OPERATION, (struct record){RECORD_ATOMIC, add, 1, sizeof target, 8}, &target, &(uint64_t){1});
    seed_record(LANE_RESULT, (struct record){RECORD_RESULT, 0, ids[PENDING_GET], 0, 8}, "", "8 bytes");
    seed_record(LANE_RESULT, (struct record){RECORD_FAULT, 0, ids[PENDING_ATOMIC], sizeof(struct fault), 0},
                &(struct fault){-EACCES, 0, LANES}, "");
    seed_record(LANE_RESULT, (struct record){RECORD_FAULT, 0, ids[PENDING_SEND], sizeof(struct fault), 0},
                &(struct fault){-ENOMSG, 0, LANE_REQUEST}, "");
}

static void seed_accumulates(const struct scene *model)
{
    const struct key *key = &model->accumulated;
    const uint64_t updates[] = {entry_word(1, 4), 1, entry_word(key->size - 8, 8), 2};
    const uint64_t reads[] = {updates[0], updates[2]};
    const uint8_t codes[] = {BTL_ADD | BTL_FLOAT << CODE_TYPE_SHIFT, BTL_SWAP | BTL_UINT8 << CODE_TYPE_SHIFT};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        for (enum record_kind kind = RECORD_ACCUMULATE; kind <= RECORD_FETCH; kind++)
            seed_record(LANE_OPERATION, (struct record){kind, codes[i], 1, 8, sizeof updates}, &key->grant.id, updates);
    seed_record(LANE_OPERATION, (struct record){RECORD_FETCH, CODE_READ, 1, 8, sizeof reads}, &key->grant.id, reads);
    for (uint64_t answer_size = 0; answer_size <= 8; answer_size += 8)
        seed_record(LANE_OPERATION, (struct record){RECORD_CALL, 0, 1, sizeof(struct call_head), 4},
                    &(struct call_head){{key->grant.id, key->base}, key->size, answer_size}, "call");
    seed_record(LANE_RESULT, (struct record){RECORD_RESULT, 0, model->operations[PENDING_FETCH], 0, 8}, "", "8 bytes");
}

static void seed_hello(const struct address *peer, uint64_t proc, uint32_t channel, struct greeting greeting)
{
    _Alignas(8) char hello[256] = {0};
    union address_bytes address = peer_address(peer, proc);
    greeting.serial = 1;
    greeting.address_size = peer->size;
    greeting.name_sizes[LINK_FABRIC] = 1;
    memcpy(mempcpy(hello, &greeting, sizeof greeting), &address, peer->size);
    seed_packet(PACKET_HELLO, channel, hello, sizeof greeting + round_up(peer->size, 8) + 8);
}

static void seed_controls(const struct address *peer)
{
    const struct status sent = {.sent = {1}};
    for (uint64_t proc = PEER_PROC; proc <= PEER_PROC + 1; proc++)
        seed_hello(peer, proc, NO_CHANNEL, (struct greeting){.context = 1});
    /* On the open channel: a hello by a way that we did not list, and one that gives up the primary for the second. */
    seed_hello(peer, PEER_PROC, 0, (struct greeting){.way = {0, 1}, .flags = GREETING_WAITS});
    seed_hello(peer, PEER_PROC, 0, (struct greeting){.way = {1, 1}, .flags = GREETING_BROKEN, .abandoned = 1});
    seed_packet(PACKET_WELCOME, 0, &(struct greeting){.serial = 1}, sizeof(struct greeting));
    seed_packet(PACKET_WELCOME, 0, &(struct greeting){.refusal = -ECONNREFUSED}, sizeof(struct greeting));
    seed_packet(PACKET_STATUS | PACKET_ASKS, 0, &sent, sizeof sent);
    seed_packet(PACKET_GOODBYE, 0, &sent, sizeof sent);
}

static void seed_link(bool is_fabric)
{
    struct scene model;
    void_link_is_fabric = is_fabric;
    scene_open(&model);
    seed_messages(&model.theirs);
    seed_tagged(&model.theirs);
    seed_transfers(&model.theirs);
    seed_operations(&model);
    seed_accumulates(&model);
    seed_controls(&model.peer->address);
    for (enum lane lane = 0; lane < LANES; lane++)
        for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
            EXPECT(reached[lane][kind] == (model.worker->shared->upcalls.readers[lane][kind] != NULL));
    scene_close(&model);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    seed_link(false);
    seed_link(true);
    return 0;
}
