/* The slots and chunks of a local inbox. */
#include "context/context.h"
#include "link/local/fixture.h"
#include "link/local/local.h"
#include "support/harness.h"
#include "support/local_link.h"
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, MESSAGES = 100 };

static void check_message(const struct btl_message *message, void *count)
{
    CHECK_PATTERN(message->data, message->size, (*(unsigned *)count)++);
}

/* The inbox of support/notes.h would clash with the local link's, so these tests number their own messages. */
static void send_numbered(btl_context *context, size_t size, unsigned flags)
{
    static unsigned number;
    void *bytes = new_pattern(size, number++);
    RETRY_ON(context, btl_send(context, me.next, TAG, bytes, size, flags));
    free(bytes);
}

static const unsigned *make_contact(void)
{
    static unsigned arrived;
    MUST(btl_set_handler(me.module, TAG, check_message, &arrived));
    barrier();
    if (me.rank == 0)
        send_numbered(me.context, 1, 0);
    MUST(btl_flush(me.context, NULL));
    UNTIL(me.rank == 0 || arrived);
    barrier();
    return &arrived;
}

/* Bare routes take the slots, since a thousand contexts would take seconds and a descriptor each. */
RANKS_TEST(unit_inbox, sends_a_context_beyond_its_slots_by_the_fabric, .params = LOCAL " " SILENT, .with_fabric = true)
{
    static struct link_route *routes[INBOX_SLOTS - 2];
    const unsigned *arrived = make_contact();
    if (me.rank == 0) {
        struct link_port *port = me.context->worker.ports.of[LINK_LOCAL];
        struct port_names names = address_names(&me.next->address, 0);
        for (size_t i = 0; i < COUNT_OF(routes); i++)
            MUST(port->ops->connect(port, names.bytes[LINK_LOCAL], names.sizes[LINK_LOCAL],
                                    (struct link_way){LINK_NO_RAIL, LINK_NO_RAIL}, &routes[i]));
        for (uint32_t beyond = 0; beyond <= 1; beyond++) {
            btl_context *context;
            MUST(btl_context_create(me.module, BTL_CONTEXT_SHARED, &context));
            for (int i = 0; i < MESSAGES; i++)
                send_numbered(context, KIB, 0);
            MUST(btl_flush(context, NULL));
            CHECK_EQ(slots_taken_at(me.next), INBOX_SLOTS);
            CHECK_EQ(strcmp(btl_link_name(context, me.next), "local") != 0, beyond);
        }
        for (size_t i = 0; i < COUNT_OF(routes); i++)
            port->ops->disconnect(routes[i]);
    }
    UNTIL(me.rank == 0 || *arrived == 1 + 2 * MESSAGES);
}

RANKS_TEST(unit_inbox, takes_large_packets_beyond_its_chunks_in_the_ring, .params = LOCAL " credits=64 " SILENT)
{
    const unsigned *arrived = make_contact();
    quiet_barrier();
    if (me.rank == 0) {
        for (int i = 0; i <= INBOX_CHUNKS; i++)
            send_numbered(me.context, me.attributes.max_eager, BTL_NOW);
        const struct local_route *route = local_route_of(channel_peek(&me.context->worker, me.next)->route);
        for (size_t i = 0; i < INBOX_CHUNKS; i++)
            CHECK(route->inbox->chunk_users[i]);
    }
    quiet_barrier();
    UNTIL(me.rank == 0 || *arrived == 1 + INBOX_CHUNKS + 1);
}
