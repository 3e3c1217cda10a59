/* The packets that are on no lane: hello, welcome, status and goodbye. */
#include "base/host.h"
#include "endpoint/lone.h"
#include <stdlib.h>

/* More hellos than this are not even refused; their senders ask again. */
enum { MOST_REFUSING = 64 };

static size_t write_greeting(const struct channel *channel, char *body, bool hello)
{
    const struct address *address = &channel->hub->node->peers.self->address;
    struct port_names names = hub_names(channel->hub);
    struct greeting greeting = {.token = channel->header.token,
                                .channel = channel->id,
                                .refusal = channel->refusal,
                                .context = (uint16_t)channel->hub->index};
    char *end = body + sizeof greeting;
    if (hello) {
        greeting.address_size = address->size;
        end = record_fill(end, address, address->size);
        for (size_t kind = 0; kind < LINK_KINDS; kind++)
            end = record_fill(end, names.bytes[kind], greeting.name_sizes[kind] = names.sizes[kind]);
    }
    memcpy(body, &greeting, sizeof greeting);
    return (size_t)(end - body);
}

/* A status packet says how many packets were sent before it; see take_status. */
static size_t write_sent(const struct channel *channel, char *body)
{
    uint16_t sent[LANES];
    for (enum lane lane = 0; lane < LANES; lane++)
        sent[lane] = (uint16_t)channel->outlets[lane].sent;
    memcpy(body, sent, sizeof sent);
    return sizeof sent;
}

/* False when the link will not take it now. */
static bool pay(struct channel *channel, unsigned debt, unsigned form)
{
    struct fragment *fragment = fragment_take(&channel->hub->fragments);
    if (!fragment)
        return false;
    char *body = fragment_records(fragment);
    size_t size = form == PACKET_HELLO || form == PACKET_WELCOME ? write_greeting(channel, body, form == PACKET_HELLO)
                                                                 : write_sent(channel, body);
    if (channel_send_control(channel, fragment, form, sizeof(struct packet_header) + size) < 0)
        return false;
    channel->debts &= (uint8_t)~debt;
    return true;
}

void channel_pay_debts(struct channel *channel)
{
    if ((channel->debts & OWES_WELCOME) && !pay(channel, OWES_WELCOME, PACKET_WELCOME))
        return;
    if (((channel->debts & OWES_HELLO) && !pay(channel, OWES_HELLO, PACKET_HELLO)) || !channel->open)
        return;
    if (channel->debts & OWES_GOODBYE)
        pay(channel, OWES_GOODBYE, PACKET_GOODBYE);
    else if (channel->debts)
        pay(channel, OWES_QUESTION, channel->debts & OWES_QUESTION ? PACKET_STATUS | PACKET_ASKS : PACKET_STATUS);
}

static void open_channel(struct channel *channel, const struct packet_header *header, uint32_t far_id)
{
    channel->header.channel = far_id;
    channel->open = true;
    channel_allow_lone(channel);
    channel->debts &= (uint8_t)~OWES_HELLO;
    channel_take_flow(channel, header);
    channel_mark_busy(channel);
}

struct hello {
    struct greeting greeting;
    const struct address *address;
    struct port_names names;
};

/* `body` is our own copy. */
static bool parse_hello(const struct hub *hub, const char *body, size_t size, struct hello *hello)
{
    struct greeting *greeting = &hello->greeting;
    struct address head;
    memcpy(greeting, body, sizeof *greeting);
    size_t at = sizeof *greeting + round_up(greeting->address_size, 8);
    for (size_t kind = 0; kind < LINK_KINDS; kind++) {
        hello->names.bytes[kind] = (const uint8_t *)body + min_u64(at, size);
        hello->names.sizes[kind] = greeting->name_sizes[kind];
        at += round_up(greeting->name_sizes[kind], 8);
    }
    hello->address = (const void *)(body + sizeof *greeting);
    return at == size && greeting->token == hub->token && greeting->context < LINK_MAX_PORTS &&
           greeting->channel != NO_CHANNEL &&
           address_parse(&hub->node->peers.self->address, hello->address, greeting->address_size, &head) == 0;
}

static void refuse_hello(struct hub *hub, const struct hello *hello, int refusal)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    if (hub->refusing >= MOST_REFUSING || peers_meet_briefly(&hub->node->peers, hello->address, &endpoint) < 0 ||
        channel_create(hub, endpoint, hello->greeting.context, &hello->names, &channel) < 0)
        return;
    hub->refusing++;
    channel->refusal = refusal;
    channel->header.channel = hello->greeting.channel;
    channel_owe(channel, OWES_WELCOME);
}

/* Nothing is answered when memory is short: the peer says hello again. */
static void accept_hello(struct hub *hub, const struct packet_header *header, const struct hello *hello)
{
    struct btl_endpoint *endpoint;
    struct channel *channel;
    /* It would bring back a peer that has been reported lost, and which can have sent nothing without our welcome. */
    if (hello->address->host == hub->node->peers.self->address.host && process_has_exited(hello->address->pid))
        return;
    int status = hub->closing ? -ESHUTDOWN : peers_meet(&hub->node->peers, hello->address, &endpoint);
    if (status < 0) {
        if (status != -ENOMEM)
            refuse_hello(hub, hello, status);
        return;
    }
    LL_SEARCH_SCALAR2(channels_to(hub, endpoint), channel, far_context, hello->greeting.context, sibling);
    if (channel)
        endpoint_release(endpoint);
    else if (channel_create(hub, endpoint, hello->greeting.context, &hello->names, &channel) < 0)
        return;
    if (channel->open && channel->header.channel != hello->greeting.channel) {
        channel_fail(channel, fail(-ECONNRESET, "it has given up on us and begun anew"));
        return;
    }
    open_channel(channel, header, hello->greeting.channel);
    channel->debts |= OWES_WELCOME;
}

/* A hello on an open channel is a probe: unlike a status packet, it can be answered if the channel is gone. */
static bool take_hello(struct hub *hub, struct channel *channel, const struct packet_header *header, const char *body,
                       size_t size)
{
    struct hello hello;
    if (channel) {
        channel_owe(channel, OWES_ANSWER);
        return channel_take_flow(channel, header);
    }
    char *copy = size >= sizeof hello.greeting ? malloc(size) : NULL;
    bool sound = copy && parse_hello(hub, memcpy(copy, body, size), size, &hello);
    if (sound && header->channel == NO_CHANNEL)
        accept_hello(hub, header, &hello);
    else if (sound)
        refuse_hello(hub, &hello, hub->closing ? -ESHUTDOWN : -ECONNRESET);
    free(copy);
    return sound;
}

static bool take_welcome(struct channel *channel, const struct packet_header *header, const char *body, size_t size)
{
    struct greeting greeting;
    if (size != sizeof greeting)
        return false;
    memcpy(&greeting, body, sizeof greeting);
    if (greeting.refusal == -ECONNREFUSED)
        channel_fail(channel,
                     fail(-ECONNREFUSED, "it takes no more strangers; raise its strangers, or have it add us"));
    else if (greeting.refusal == -ESHUTDOWN)
        channel_fail(channel, fail(-ESHUTDOWN, "it is closing"));
    else if (greeting.refusal)
        channel_fail(channel, fail(-ECONNRESET, "it has given up on us, or knows another module by our proc"));
    else if (!channel->open)
        open_channel(channel, header, greeting.channel);
    else
        return channel_take_flow(channel, header);
    return true;
}

/* A question may overtake the packets that it asks about. Then each of them is taken to ask too. */
static bool take_status(struct channel *channel, const struct packet_header *header, const char *body, size_t size)
{
    uint16_t sent[LANES];
    if (size != sizeof sent || !channel_take_flow(channel, header))
        return false;
    if (!(header->form & PACKET_ASKS))
        return true;
    memcpy(sent, body, sizeof sent);
    for (enum lane lane = 0; lane < LANES; lane++)
        if ((int16_t)(sent[lane] - channel->inlets[lane].expected) > 0)
            channel->inlets[lane].overtaken = (uint16_t)(sent[lane] - channel->inlets[lane].expected);
    channel_owe(channel, OWES_ANSWER);
    return true;
}

static bool take_goodbye(struct channel *channel, const struct packet_header *header)
{
    if (!channel_take_flow(channel, header))
        return false;
    if (!channel->said_goodbye && channel->open)
        pay(channel, OWES_GOODBYE, PACKET_GOODBYE);
    channel_fail(channel, fail(-ESHUTDOWN, "it has closed"));
    return true;
}

void control_arrived(struct hub *hub, struct channel *channel, const struct packet_header *header, const char *body,
                     size_t size)
{
    unsigned type = header->form & PACKET_TYPE;
    bool taken = false;
    if (type == PACKET_HELLO)
        taken = take_hello(hub, channel, header, body, size);
    else if (channel && type == PACKET_WELCOME)
        taken = take_welcome(channel, header, body, size);
    else if (channel && type == PACKET_STATUS)
        taken = take_status(channel, header, body, size);
    else if (channel && type == PACKET_GOODBYE)
        taken = take_goodbye(channel, header);
    if (!taken)
        tally(&hub->counters.packets_dropped, 1);
}
