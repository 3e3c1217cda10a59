/* A client goes through every kind of call again and again, and each time a later allocation fails. */
#include "support/shortage.h"
#include "support/victim.h"
#include <string.h>

enum { CLIENT, SERVER, ECHO_TAG = 1, LARGE_ECHO_TAG, ANNOUNCED_TAG, SIZE = 200 << 10, PIECES = 40, SEED = 7 };

struct client {
    btl_endpoint *server;
    int echoes, trouble;
    btl_payload *payload;
};

static char pattern[SIZE], buffer[SIZE];

static void take_echo(const struct btl_message *message, void *data)
{
    struct client *client = data;
    CHECK_EQ(message->size, SIZE);
    if (message->data)
        CHECK_PATTERN(message->data, SIZE, SEED);
    client->payload = message->payload;
    client->echoes++;
}

static void note_trouble(const struct btl_error *error, void *data)
{
    struct client *client = data;
    client->trouble = client->trouble ? client->trouble : error->status;
}

static int start(struct client *client)
{
    struct btl_address address = address_of(SERVER);
    TRY(open_with(NULL, 0, 0, &me.module));
    if (!(me.context = btl_context_current(me.module)))
        return -ENOMEM;
    MUST(btl_set_error_handler(me.module, note_trouble, client));
    MUST(btl_set_handler(me.module, LARGE_ECHO_TAG, take_echo, client));
    MUST(btl_set_announce_handler(me.module, ANNOUNCED_TAG, take_echo, client));
    return btl_add_procs(me.module, 1, &address, &client->server, NULL);
}

static int use_regions(void)
{
    btl_region *registered, *allocated;
    void *memory;
    TRY(btl_register(me.module, buffer, SIZE, ALL_ACCESS, &registered));
    TRY(btl_allocate(me.module, SIZE, ALL_ACCESS, &memory, &allocated));
    return btl_deregister(registered);
}

static int ask_for_echo(struct client *client, uint64_t tag)
{
    int before = client->echoes;
    TRY(btl_send_any(me.context, client->server, ECHO_TAG, &tag, sizeof tag, pattern, SIZE, 0, NULL));
    TRY(btl_flush(me.context, NULL));
    UNTIL(client->echoes > before || client->trouble);
    return client->trouble;
}

static int use_messages(struct client *client)
{
    TRY(ask_for_echo(client, LARGE_ECHO_TAG));
    TRY(ask_for_echo(client, ANNOUNCED_TAG));
    memset(buffer, 0, SIZE);
    TRY(btl_fetch(client->payload, buffer, SIZE, NULL));
    TRY(btl_flush(me.context, NULL));
    CHECK_PATTERN(buffer, SIZE, SEED);
    return 0;
}

static int use_transfers(btl_endpoint *server, const struct remote *remote)
{
    static uint64_t result;
    struct btl_piece pieces[PIECES];
    for (size_t i = 0, size = SIZE / PIECES; i < PIECES; i++)
        pieces[i] = (struct btl_piece){pattern + i * size, remote->address + i * size, size};
    memset(buffer, 0, SIZE);
    TRY(btl_atomic(me.context, server, BTL_SWAP, BTL_UINT64, &(uint64_t){0}, &result, remote->address, remote->key, 0,
                   NULL));
    TRY(btl_fence(me.context, server));
    TRY(btl_putv(me.context, server, pieces, PIECES, remote->key, 0, NULL));
    TRY(btl_fence(me.context, server));
    TRY(btl_get(me.context, server, buffer, SIZE, remote->address, remote->key, 0, NULL));
    TRY(btl_flush(me.context, NULL));
    CHECK_PATTERN(buffer, SIZE, SEED);
    return 0;
}

static int use_another_context(void)
{
    btl_context *context;
    struct btl_fragment *fragment;
    TRY(btl_context_create(me.module, BTL_CONTEXT_SHARED, &context));
    TRY(btl_fragment_alloc(context, &fragment));
    MUST(btl_fragment_free(fragment));
    return btl_context_destroy(context);
}

static int use_everything(struct client *client, const struct remote *remote)
{
    TRY(start(client));
    TRY(use_regions());
    TRY(use_messages(client));
    TRY(use_transfers(client->server, remote));
    return use_another_context();
}

static void be_client(const struct remote *remote)
{
    for (struct shortage shortage = {0}; !shortage.over;) {
        struct client client = {0};
        shortage_begin(&shortage);
        int status = use_everything(&client, remote);
        if (me.module)
            close_module();
        shortage_end(&shortage, status);
    }
}

static void echo(const struct btl_message *message, void *data)
{
    (void)data;
    CHECK_PATTERN(message->data, SIZE, SEED);
    MUST(btl_send_any(message->context, message->source, *(const uint64_t *)message->header, NULL, 0, pattern, SIZE, 0,
                      NULL));
}

RANKS_TEST(no_memory, at_each_allocation_in_turn_gives_an_error_and_no_leak, .start = START_BARE,
           .victims = RANK_BIT(SERVER), .seconds = 120)
{
    struct remote *remote = me.scratch;
    fill_pattern(pattern, SIZE, SEED);
    /* The client too opens a module here, so that what a process sets up only once is not taken for a leak later. */
    open_module(NULL);
    if (me.rank == CLIENT) {
        MUST(close_module());
        quiet_barrier();
        be_client(remote);
        return;
    }
    btl_region *region;
    void *memory;
    MUST(btl_allocate(me.module, SIZE, ALL_ACCESS, &memory, &region));
    MUST(btl_set_handler(me.module, ECHO_TAG, echo, NULL));
    *remote = remote_of(region, memory);
    quiet_barrier();
    serve_for_ever();
}
