/* The packet format. docs/wire.md describes it; change WIRE_VERSION with any change to it. */
#pragma once
#include "link/link.h"
#include <btl/tag.h>
#include <errno.h>
#include <sys/uio.h>

enum { WIRE_VERSION = 3 };

/* Each lane has its own order and credits. Requests and operations wait while the lane of their answers, the next one,
 * is backed up; replies and results wait for no other lane. Only the first two lanes run the program's handlers. */
enum lane { LANE_REQUEST, LANE_REPLY, LANE_OPERATION, LANE_RESULT, LANES };

static inline bool lane_has_handlers(enum lane lane)
{
    return lane < LANE_OPERATION;
}

/* A packet's form is its lane, or one of these, and flags. */
enum {
    PACKET_STATUS = LANES, /* carries acknowledgements and credits when no other packet does */
    PACKET_HELLO,
    PACKET_WELCOME,
    PACKET_GOODBYE,
    PACKET_TYPE = 0x0f,
    PACKET_ASKS = 0x10, /* the receiver must acknowledge this packet at once, and not wait for traffic of its own */
};

/* A packet is aligned only to 8, and only a typedef can lower a vector's alignment. */
typedef uint16_t flow_vector __attribute__((vector_size(16), aligned(8)));

/* What one side tells the other in every header. All are packet counts, modulo 2^16. */
union flow {
    struct {
        uint16_t received[LANES]; /* on the lanes without handlers, these packets have also been applied */
        uint16_t limit[LANES];    /* the sender may use the sequence numbers before this */
    };
    flow_vector all;
};

/* Sequence numbers wrap, and no two that are compared lie half their range apart. */
static inline bool sequence_before(uint16_t a, uint16_t b)
{
    return (int16_t)(a - b) < 0;
}

static inline bool sequence_after(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) > 0;
}

#define NO_CHANNEL UINT32_MAX

struct packet_header {
    uint64_t token;   /* from the receiver's address */
    uint32_t channel; /* the receiver's id for the channel */
    uint16_t sequence;
    uint8_t version;
    uint8_t form;
    union flow flow;
};

/* On the local link, this many packets of each lane may follow a first hello without waiting for the welcome. */
enum { EARLY_PACKETS = 16 };

/* Such a packet cannot name the receiver's channel. It has this in place of its flow. */
struct early_sender {
    uint64_t proc;
    uint32_t context;
    uint32_t owner; /* the low half of its address_owner */
};

enum greeting_flag {
    GREETING_BROKEN = 1 << 0, /* the sender's connection has broken, so the receiver's packets may be lost too */
    GREETING_WAITS = 1 << 1,  /* the sender is waiting for something from the receiver */
    GREETING_CUT = 1 << 2,    /* the sender has cut a connection for a cancel, which is no failure */
};

/* After the header of a hello or a welcome. A hello goes on with the sender's address and its port's two names. */
struct greeting {
    uint64_t token;   /* the receiver's token again, for a link that leaves out the header's */
    uint64_t owner;   /* the receiver's address_owner, so that it can refuse a dead ticket and others drop it */
    uint64_t session; /* the one under which the receiver lists the sender, or 0; see struct peer_name */
    struct link_connection connection;
    uint32_t channel; /* the sender's id for the channel */
    int32_t refusal;  /* in a welcome: 0, or why there will be no channel */
    uint16_t context;
    uint16_t address_size;
    uint8_t name_sizes[2];
    struct link_way way;     /* by which a hello travels, as its sender sees it; the welcome repeats it */
    uint32_t serial;         /* a hello's number, which the welcome repeats */
    uint32_t flags;          /* enum greeting_flag; a welcome has only GREETING_CUT */
    uint64_t abandoned;      /* in a hello: a bit for each way that the receiver must cut before it answers */
    uint16_t sent[LANES];    /* the packets sent before the hello, which the welcome repeats */
    uint16_t arrived[LANES]; /* in a welcome: the packets that have arrived, applied or not */
};

/* After the header of a status or a goodbye. */
struct status {
    uint16_t sent[LANES]; /* the packets sent before it, so that a question which overtakes them is answered again */
};

enum record_kind {
    RECORD_MESSAGE = 1,
    RECORD_OFFER,
    RECORD_PUT,
    RECORD_GET,
    RECORD_ATOMIC,
    RECORD_RESULT,
    RECORD_FAULT,
    RECORD_TAGGED,
    RECORD_REFUND,
    RECORD_NOTICE,
    RECORD_PUT_RUN,
    RECORD_GET_RUN,
    RECORD_LEASE,
    RECORD_PART,
    RECORD_STEP,
    RECORD_ACCUMULATE,
    RECORD_FETCH, /* an accumulate that is answered with the earlier elements */
    RECORD_CALL,
    RECORD_KINDS,
};

/* A record is this, `head` bytes and `body` bytes, each padded to 8. */
struct record {
    uint8_t kind;
    uint8_t tag;
    uint16_t operation; /* the sender's id for what awaits an answer, or 0 */
    uint16_t head;
    uint16_t body;
};

/* The head of a put's, get's or atomic's record. */
struct record_target {
    uint64_t region, address;
};

/* The head of a RECORD_CALL, whose tag byte is the routine's number and whose body is the request. */
struct call_head {
    struct record_target target;
    uint64_t size, answer_size;
};

/* The head of a run's record. */
struct run_head {
    uint64_t region, block;
};

/* A tagged message matches only in its own space, and each space has its own budget. */
enum space { SPACE_JOB, SPACE_PROGRAM, SPACES };

enum offer_flag {
    OFFER_CONFIRMED = 1 << 0, /* the sender waits for STEP_DONE even if it streams the payload */
    OFFER_SYNC = 1 << 1,      /* and that must not come before a receive has matched the message */
};

/* The head of a RECORD_OFFER, which stands for a message whose payload travels apart. A key to the payload may follow.
 * The record's tag byte and body are the message's tag and header, or a tagged message's space and tag. */
struct offer {
    uint64_t id, size;
    uint32_t ahead; /* so many bytes follow unasked */
    uint16_t flags;
    uint16_t error; /* not 0 for an errno that the sender passes on in place of a message */
};

/* The head of a RECORD_PART, whose body is a stretch of a payload. Its tag byte is a space. */
struct part_head {
    uint64_t id, offset;
    uint64_t cost; /* in the first part that comes unasked: what all of those take out of the space's budget */
};

/* The tag byte of a RECORD_STEP. The receiver's steps take the result lane, and the sender's the operation lane. */
enum step_kind {
    STEP_CLEAR,  /* the receiver asks for the bytes from `from` up to `to` */
    STEP_DONE,   /* it needs no more, and may say why */
    STEP_KEY,    /* the sender answers a clearance with a key, which is the record's body */
    STEP_ABORT,  /* it turns the message into a failure */
    STEP_RECALL, /* it asks for the message back, unless a receive has matched that */
};

struct step {
    uint64_t id, from, to;
    int64_t status;
};

/* The head of a RECORD_FAULT: the packet in which a record could not be carried out, and why. */
struct fault {
    int32_t status;
    uint16_t sequence;
    uint16_t lane; /* FAULT_NO_PACKET if the fault names its operation alone */
};

enum { FAULT_NO_PACKET = LANES };

_Static_assert(sizeof(struct packet_header) == 32 && sizeof(struct record) == 8, "the wire has no padding");
_Static_assert(_Alignof(struct packet_header) == 8, "links promise no more");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is little-endian");

/* Copies a header, but for its token, with another sequence and form. It stores whole words, so that the link can load
 * them at once. */
static ALWAYS_INLINE void packet_stamp(struct packet_header *header, const struct packet_header *model,
                                       uint16_t sequence, unsigned form)
{
    uint64_t word = model->channel | (uint64_t)sequence << 32 | (uint64_t)WIRE_VERSION << 48 | (uint64_t)form << 56;
    memcpy((char *)header + offsetof(struct packet_header, channel), &word, sizeof word);
    header->flow = model->flow;
}

static inline size_t record_span(size_t head, size_t body)
{
    return sizeof(struct record) + round_up(head, 8) + round_up(body, 8);
}

static inline const char *record_head(const char *at)
{
    return at + sizeof(struct record);
}

static inline const char *record_body(const char *at, struct record record)
{
    return record_head(at) + round_up(record.head, 8);
}

/* Copies out the record at `at`, which a peer may still be changing. Returns its end, or NULL if it overruns. */
static ALWAYS_INLINE const char *record_take(const char *at, const char *end, struct record *record)
{
    uint64_t word = *(const volatile uint64_t *)(const void *)at;
    memcpy(record, &word, sizeof *record);
    size_t span = record_span(record->head, record->body);
    return likely(span <= (size_t)(end - at)) ? at + span : NULL;
}

static ALWAYS_INLINE bool record_is_at(const char *at, struct record record)
{
    uint64_t word;
    memcpy(&word, &record, sizeof word);
    return *(const volatile uint64_t *)(const void *)at == word;
}

/* Zeroes the padding too, which would otherwise carry an earlier packet's bytes to another peer. */
static ALWAYS_INLINE char *record_fill(char *to, const void *from, size_t size)
{
    if (size == 0)
        return to;
    memset(to + ((size - 1) & ~(size_t)7), 0, 8);
    copy_bytes(to, from, size);
    return to + round_up(size, 8);
}

/* Joins `count` pieces at `to`. */
static ALWAYS_INLINE void gather(char *to, const struct iovec *pieces, size_t count)
{
    for (size_t i = 0; i < count; to += pieces[i++].iov_len)
        copy_bytes(to, pieces[i].iov_base, pieces[i].iov_len);
}

/* What a record holds: `record.head` bytes at `head`, and `record.body` bytes in `count` pieces or from a packer. */
struct record_parts {
    struct record record;
    const void *head;
    const struct iovec *pieces;
    size_t count;
    struct btl_packer *packer; /* or NULL */
    size_t offset;             /* of the body in what that packs */
};

/* The parts of a record whose body is in one piece. They last until the end of the enclosing block. */
#define RECORD_PARTS(record_, head_, body_) \
    (&(struct record_parts){record_, head_, &(struct iovec){(void *)(body_), (record_).body}, 1, NULL, 0})

/* The word is made in a register. The compiler would store the fields, and the load would then have to wait
 * for them. */
static ALWAYS_INLINE uint64_t record_word(struct record record)
{
    return record.kind | (uint64_t)record.tag << 8 | (uint64_t)record.operation << 16 | (uint64_t)record.head << 32 |
           (uint64_t)record.body << 48;
}

static ALWAYS_INLINE void record_write(char *at, const struct record_parts *parts)
{
    struct record record = parts->record;
    memset(at + record_span(record.head, record.body) - 8, 0, 8);
    memcpy(at, &(uint64_t){record_word(record)}, sizeof record);
    at += sizeof record;
    at = parts->head ? record_fill(at, parts->head, record.head) : at;
    if (unlikely(parts->packer))
        parts->packer->pack(parts->packer, parts->offset, at, record.body);
    else
        gather(at, parts->pieces, parts->count);
}

/* A status that a peer reports, made safe to hand to the program. */
static inline int status_from_wire(int32_t status)
{
    return status < 0 && status > -4096 && status != -EAGAIN ? status : -EPROTO;
}
