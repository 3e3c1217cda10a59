/* An address: who a module is, and the names of its receiving ports. */
#pragma once
#include "link/link.h"

enum { ADDRESS_MAGIC = 0x414c5442 };
enum link_kind { LINK_FABRIC, LINK_LOCAL, LINK_KINDS };

/* The names follow this head: for each receiver and each kind of link, a byte of size and that many bytes of name. */
struct address {
    uint32_t magic;
    uint8_t version;
    uint8_t receivers;
    uint16_t size;
    uint32_t checksum; /* of all that follows it */
    uint32_t family;   /* a hash of the provider's name, or 0 with no fabric */
    uint64_t proc;
    uint64_t life;         /* when the module was opened: a later life of a proc has a higher one */
    uint64_t token;        /* a packet without it is dropped */
    uint64_t host, circle; /* see host_id and host_circle */
    int32_t pid;
    uint16_t max_packet;
    uint16_t has_thread : 1;  /* 1 if a background thread answers for the module while its program computes */
    uint16_t has_ticket : 1;  /* 1 if the token is a ticket, which admits only the client that it was given to */
    uint16_t is_confined : 1; /* 1 if the module has no port on a NIC; with no fabric at all, `family` is 0 too */
    uint16_t has_beacon : 1;  /* 1 if the beacon of its address_owner is lit until it closes */
    uint16_t unused : 12;
};

/* Digests of the tickets of the latest servers that a client has given up. Such a server may not know that yet. */
struct dead_tickets {
    uint64_t digests[16];
};

struct port_names {
    const uint8_t *bytes[LINK_KINDS];
    uint8_t sizes[LINK_KINDS];
};

/* Appends a receiver to an address that has room for it, and renews the checksum. */
void address_append(struct address *address, const struct port_names *names);

/* Copies our address to `copy`, as a peer is to know it: with its `ticket` for a token, unless that is 0. */
void address_show(const struct address *ours, uint64_t ticket, struct address *copy);

/* As address_parse, with no look at whether the module fits ours. */
int address_read(const void *bytes, size_t size, struct address *head);
/* Checks bytes from outside, at any alignment, against our own address, and copies out their head. */
int address_parse(const struct address *ours, const void *bytes, size_t size, struct address *head);

struct port_names address_names(const void *address, unsigned receiver);

/* A module shows its token to some peers and a ticket to others, and one peer may have seen both. */
static inline bool address_is_same_life(const struct address *known, const struct address *other)
{
    return known->life == other->life && (known->token == other->token || known->has_ticket != other->has_ticket);
}

/* Whether a module must open its fabric, or its NICs, before `other` can reach it. Both have been checked. */
bool address_is_too_narrow(const void *address, const void *other);

/* A number that stands for one life of a module, and seals its keys. Unlike the token, it is no secret. */
static inline uint64_t address_owner(const struct address *address)
{
    uint64_t state = address->life ^ address->proc << 32 ^ (uint32_t)address->pid;
    return splitmix64(&state);
}
