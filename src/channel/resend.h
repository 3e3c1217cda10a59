/* Resending. Where the link can lose packets, each is kept until the peer acknowledges it. A welcome says which have
 * arrived, the rest are sent again, and the receiver drops duplicates by their sequence numbers. */
#pragma once
#include "frag/fragment.h"

struct channel;

/* Up to this size a packet is built on the stack, and kept as a copy. */
enum { INLINE_PACKET = 128 };

struct kept_packet {
    struct kept_packet *next;
    struct fragment *fragment; /* holds the packet, unless that is in `copy` */
    uint32_t size;
    uint16_t sequence;
    bool is_missing; /* the peer lacks it, and it has yet to be sent again */
    _Alignas(8) char copy[INLINE_PACKET];
};

struct resend {
    struct {
        struct kept_packet *first, *last;
    } lanes[LANES];
    unsigned missing; /* how many packets have `is_missing` */
};

/* Makes sure that the next packet can be kept. Returns false when memory has run out. */
bool resend_prepare(struct stock *spares);

/* Keeps a packet of records that the link has just taken. `fragment` holds it, or is NULL for an inline packet. */
void resend_keep(struct channel *channel, const void *packet, size_t size, struct fragment *fragment);
/* Stands in for the link's inject on a channel that keeps its packets. */
int resend_inject(void *sender, unsigned stream, const void *packet, size_t size);
/* Frees the kept packets that the peer has acknowledged, or with `all` every one. */
void resend_release(struct channel *channel, bool all);

/* Compares what a welcome says has arrived with what had been sent before its hello. Returns how many packets are now
 * to be sent again. */
unsigned resend_take_report(struct channel *channel, const struct greeting *welcome);
/* Sends the missing packets, as far as the link allows. Returns how many left. */
unsigned resend_missing(struct channel *channel);
