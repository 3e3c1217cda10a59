/* The limits that clients and strangers meet. */
#include "bootstrap/line.h"
#include "bootstrap/service.h"
#include "connection/keepalive.h"
#include "context/context.h"
#include "support/clock.h"
#include "support/service.h"
#include <sys/socket.h>
#include <unistd.h>

enum { TAG = 1 };

/* The server reads no hello until all have been sent, so it has more to refuse in one turn than it may. */
RANKS_TEST(unit_callers, beyond_64_refusals_at_once_are_refused_a_little_later, .start = START_OPEN,
           .params = "strangers=0 " SILENT)
{
    enum { MOST_REFUSING = 64, CALLERS = MOST_REFUSING + 1 };
    static struct btl_completion done[CALLERS];
    btl_module *modules[CALLERS];
    struct btl_address address = address_of(0);
    for (int i = 0; me.rank == 1 && i < CALLERS; i++) {
        btl_endpoint *server;
        MUST(open_with(SILENT " shared_heap=0", planned_flags(), 0, &modules[i]));
        MUST(btl_add_procs(modules[i], 1, &address, &server, NULL));
        MUST(btl_sendv(btl_context_current(modules[i]), server, TAG, NULL, 0, NULL, 0, 0, &done[i]));
    }
    quiet_barrier();
    if (me.rank == 0) {
        struct link_port *port = me.context->worker.ports.of[LINK_LOCAL];
        while (port->ops->poll(port))
            continue;
        CHECK_EQ(liveness_of(&me.context->worker)->refusing, MOST_REFUSING);
    }
    quiet_barrier();
    for (int i = 0; me.rank == 1 && i < CALLERS; i++) {
        REFUSED(btl_wait(btl_context_current(modules[i]), &done[i], -1), -ECONNREFUSED, "strangers");
        btl_close(modules[i]);
    }
}

static btl_endpoint *call(int port)
{
    struct btl_connection server = {.size = sizeof server};
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, NULL));
    return server.endpoint;
}

static int send_and_flush(btl_endpoint *server)
{
    int status = btl_send(me.context, server, TAG, "hi", 2, 0);
    return status < 0 ? status : btl_flush(me.context, server);
}

enum { DEAD_TICKETS = sizeof(struct dead_tickets) / sizeof(uint64_t), SERVERS = DEAD_TICKETS + 1 };

/* The first server's ticket has left the ring, so that server gives it out again, and then finds the client new. */
RANKS_TEST(unit_callers, that_gave_up_more_than_16_servers_reach_the_first_by_the_second_try, .ranks = SERVERS + 1,
           .start = START_OPEN)
{
    int port = me.rank ? btl_listener_port(listen_here(NULL, NULL, NULL)) : 0, ports[SERVERS + 1], accepted = 0;
    btl_endpoint *servers[SERVERS + 1];
    atomic_int *arrived = me.scratch;
    record_errors();
    MUST(btl_set_handler(me.module, TAG, count_message, arrived));
    allgather(&port, ports, sizeof port);
    if (me.rank)
        return;
    for (int rank = 1; rank <= SERVERS; rank++, accepted++)
        MUST(send_and_flush(servers[rank] = call(ports[rank])));
    for (int rank = 1; rank <= SERVERS; rank++)
        MUST(btl_endpoint_abort(servers[rank]));
    MUST(btl_delete_procs(me.module, SERVERS, servers + 1, NULL));
    /* The first comes last, since its second loss pushes one more ticket out. */
    for (int rank = SERVERS; rank >= 1; rank--, accepted++) {
        btl_endpoint *server = call(ports[rank]);
        int status = send_and_flush(server);
        if (rank == 1 && status == -ECONNRESET) {
            MUST(btl_delete_procs(me.module, 1, &server, NULL));
            status = send_and_flush(call(ports[rank]));
        }
        CHECK_THAT(status == 0, "server %d gave %d", rank, status);
    }
    UNTIL(*arrived == accepted);
}

/* Returns how many calls a server has hung up on when the client gives up. One that has sent a challenge looks busy. */
static int count_calls(bool challenges)
{
    struct btl_connection server = {.size = sizeof server};
    struct btl_completion done = {0};
    int port, calls = 0, listener = listen_plainly(&port);
    MUST(btl_connect(me.context, loopback_at(port), &server, -1, &done));
    for (note_place(HERE); !btl_done(&done); let_time_pass(CALM_PERIOD)) {
        if (!is_readable(listener))
            continue;
        struct opening opening;
        int line = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        CHECK_EQ(hear(line, &opening, sizeof opening), sizeof opening);
        if (challenges) {
            say(line, &(struct challenge){.magic = SERVICE_MAGIC}, sizeof(struct challenge));
            CHECK_EQ(hear(line, &(struct secret){{0}}, sizeof(struct secret)), sizeof(struct secret));
        }
        close(line);
        calls++;
    }
    CHECK_EQ(done.status, -ECONNRESET);
    close(listener);
    return calls;
}

RANKS_TEST(unit_callers, dial_again_only_so_often_when_the_server_hangs_up, .ranks = 1)
{
    enum { MOST_REDIALS = 32, MOST_UNEXPLAINED_REDIALS = 6 };
    CHECK_EQ(count_calls(false), 1 + MOST_UNEXPLAINED_REDIALS);
    CHECK_EQ(count_calls(true), 1 + MOST_REDIALS);
}
