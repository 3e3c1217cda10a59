#include "wire/address.h"
#include "base/error.h"
#include "wire/packet.h"
#include <inttypes.h>

static uint32_t checksum(const void *bytes, size_t size)
{
    size_t start = offsetof(struct address, family);
    return (uint32_t)hash_bytes((const char *)bytes + start, size - start, 0);
}

void address_append(struct address *address, const struct port_names *names)
{
    uint8_t *end = (uint8_t *)address + address->size;
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        *end++ = names->sizes[kind];
        copy_bytes(end, names->bytes[kind], names->sizes[kind]);
        end += names->sizes[kind];
    }
    address->receivers++;
    address->size = (uint16_t)(end - (uint8_t *)address);
    address->checksum = checksum(address, address->size);
}

void address_show(const struct address *ours, uint64_t ticket, struct address *copy)
{
    memcpy(copy, ours, ours->size);
    if (!ticket)
        return;
    copy->token = ticket;
    copy->has_ticket = true;
    copy->checksum = checksum(copy, copy->size);
}

static bool names_fit(const struct address *head, const uint8_t *bytes)
{
    size_t at = sizeof *head;
    for (size_t i = 0; i < (size_t)head->receivers * LINK_KINDS; i++) {
        if (at >= head->size)
            return false;
        at += 1U + bytes[at];
    }
    return head->receivers > 0 && at == head->size;
}

static const char *provider_in(const struct address *address)
{
    const char *name = fabric_family_name(address->family);
    return name ? name : "a provider that this release has no name for";
}

int address_read(const void *bytes, size_t size, struct address *head)
{
    if (!bytes || size < sizeof *head)
        return fail(-EINVAL, "the address is cut short, at %zu bytes; pass all that btl_get_address gave",
                    bytes ? size : 0);
    memcpy(head, bytes, sizeof *head);
    if (head->magic != ADDRESS_MAGIC)
        return fail(-EINVAL, "these bytes are not an address; pass those that btl_get_address gave");
    if (head->version != WIRE_VERSION)
        return fail(-EPROTO, "the address is of version %u and ours is %u; use one release of libbtlofi throughout",
                    head->version, WIRE_VERSION);
    if (head->size > size)
        return fail(-EINVAL, "the address is cut short, at %zu of %u bytes", size, head->size);
    if (!names_fit(head, bytes) || head->checksum != checksum(bytes, head->size))
        return fail(-EINVAL, "the address is damaged");
    return 0;
}

bool address_is_too_narrow(const void *address, const void *other)
{
    struct address its, others;
    memcpy(&its, address, sizeof its);
    memcpy(&others, other, sizeof others);
    return its.is_confined && (its.host != others.host || its.circle != others.circle ||
                               (!its.family && !address_names(other, 0).sizes[LINK_LOCAL]));
}

int address_parse(const struct address *ours, const void *bytes, size_t size, struct address *head)
{
    int status = address_read(bytes, size, head);
    if (status < 0)
        return status;
    if (address_is_too_narrow(bytes, ours))
        return fail(-EHOSTUNREACH,
                    "proc %" PRIu64 " gave its address while it expected peers only on its own host; "
                    "take it again after btl_open_fabric",
                    head->proc);
    if (head->family != ours->family && head->family && ours->family)
        return fail(-EPROTO, "proc %" PRIu64 " uses %s, and proc %" PRIu64 " uses %s; name the same provider for both",
                    head->proc, provider_in(head), ours->proc, provider_in(ours));
    if (head->host != ours->host && fabric_family_is_host_only(ours->family))
        return fail(-EPROTO,
                    "procs %" PRIu64 " and %" PRIu64 " are on different hosts, and %s reaches only its own; see the "
                    "provider and interface parameters",
                    head->proc, ours->proc, provider_in(ours));
    if (head->max_packet != ours->max_packet)
        return fail(
            -EPROTO,
            "proc %" PRIu64 " has a max_eager of %" PRId64 ", and proc %" PRIu64 " of %u; set the same for both",
            head->proc, (int64_t)head->max_packet - PACKET_OVERHEAD, ours->proc, ours->max_packet - PACKET_OVERHEAD);
    return 0;
}

struct port_names address_names(const void *address, unsigned receiver)
{
    struct port_names names = {0};
    const uint8_t *at = (const uint8_t *)address + sizeof(struct address);
    for (size_t i = 0; i < ((size_t)receiver + 1) * LINK_KINDS; i++, at += 1 + *at) {
        names.sizes[i % LINK_KINDS] = *at;
        names.bytes[i % LINK_KINDS] = at + 1;
    }
    return names;
}
