/* Reading writes back, where a write's completion does not show that its bytes are visible.
 *
 * With no promise of order, each write is read back after it has completed. Where the provider orders reads behind
 * writes, one read follows a run of writes at the next poll and covers them all, so a put takes one round trip.
 * That read is of a word of the peer's library, so a region that is only written need not be readable. */
#include "base/table.h"
#include "link/fabric/fabric.h"
#include <rdma/fi_rma.h>

/* The notes of a write that has a read to itself, and of one in a run. */
enum { NEXT = NOTE_CONNECTION + 1, LAST_BYTE, KEY, AWAITED = LAST_BYTE, STATUS = KEY };

/* What a write in a run still waits for. ITS_TURN stays set until the read that covers it has been posted. */
enum { ITS_COMPLETION = 1 << 0, ITS_TURN = 1 << 1, THE_READ = 1 << 2 };

static struct fabric_route *route_of(const struct link_request *write)
{
    return (void *)(uintptr_t)write->notes[NOTE_ROUTE];
}

static struct link_request *next_of(const struct link_request *write)
{
    return (void *)(uintptr_t)write->notes[NEXT];
}

static void push(struct link_request **list, struct link_request *write)
{
    write->notes[NEXT] = (uintptr_t)*list;
    *list = write;
}

int delivery_offer_word(struct fabric_port *port, struct read_back_word *word)
{
    struct fabric_link *fabric = fabric_link_of(port->port.link);
    struct link_grant grant;
    int status = fabric->word ? 0 : fabric_register_for(port, fabric->page, 1, LINK_REMOTE_READ, &fabric->word);
    if (status < 0)
        return status;
    fabric_grant(fabric->word, &grant);
    *word = (struct read_back_word){(uintptr_t)fabric->page - grant.fabric_origin, (uint32_t)grant.fabric_key};
    return 0;
}

static int post_read(struct fabric_route *route, uint64_t address, uint64_t key, struct link_request *request)
{
    const struct fabric_port *port = fabric_port_of(route->route.port);
    if (!route->tx)
        return fail(-ECONNRESET, "its connection was reset");
    route->reads_may_tear = route->fabric->tears_reads;
    request->notes[NOTE_CONNECTION] = connection_mark(route);
    return POST(route, fi_read, port->buffers, 1, port->descriptor, route->address, address, key, request);
}

static void read_one_back(struct fabric_port *port, struct link_request *write)
{
    int status = post_read(route_of(write), write->notes[LAST_BYTE], write->notes[KEY], write);
    if (status == -EAGAIN) {
        push(&port->unread, write);
        return;
    }
    write->notes[NOTE_ROUTE] = 0;
    if (status < 0)
        write->done(write, status);
}

static void update_due(struct fabric_route *route)
{
    struct fabric_port *port = fabric_port_of(route->route.port);
    bool is_due = route->run.waiting && !route->run.covered;
    if (is_due && !route->run.prev) {
        DL_APPEND2(port->due, route, run.prev, run.next);
    } else if (!is_due && route->run.prev) {
        DL_DELETE2(port->due, route, run.prev, run.next);
        route->run.prev = NULL;
    }
}

/* Notes that one thing that a write in a run waits for is over. After the last, the write ends with the first error. */
static void end_awaited(struct link_request *write, unsigned what, int status)
{
    int earlier = -(int)write->notes[STATUS];
    if (!earlier)
        write->notes[STATUS] = (uint64_t)-status;
    if (!(write->notes[AWAITED] &= ~(uint64_t)what))
        write->done(write, earlier ? fabric_failure("a transfer", earlier) : status);
}

/* A failed read is no verdict on the writes: it counts as a break, after which they are done again. */
static void run_was_read(struct link_request *read, int status)
{
    struct fabric_route *route = CONTAINER_OF(read, struct fabric_route, run.read);
    struct link_request *write = route->run.covered;
    route->run.covered = NULL;
    update_due(route);
    for (struct link_request *next; write; write = next) {
        next = next_of(write);
        end_awaited(write, THE_READ, status ? fabric_failure("reading a write back", -ECONNRESET) : 0);
    }
}

static void read_run_back(struct fabric_route *route)
{
    struct write_run *run = &route->run;
    int status = post_read(route, run->word.address, run->word.key, request_calling(&run->read, run_was_read));
    if (status == -EAGAIN)
        return;
    run->covered = run->waiting;
    run->waiting = NULL;
    for (struct link_request *write = run->covered; write; write = next_of(write))
        write->notes[AWAITED] &= ~(uint64_t)ITS_TURN;
    update_due(route);
    if (status < 0)
        run_was_read(&run->read, status);
}

void delivery_note_write(struct fabric_route *route, struct link_request *write, uint64_t last_byte, uint64_t key)
{
    write->notes[NOTE_ROUTE] = (uintptr_t)route;
    if (!route->fabric->orders_reads) {
        write->notes[LAST_BYTE] = last_byte;
        write->notes[KEY] = key;
        return;
    }
    write->notes[AWAITED] = ITS_COMPLETION | ITS_TURN | THE_READ;
    write->notes[STATUS] = 0;
    push(&route->run.waiting, write);
    update_due(route);
}

static void leave_run(struct fabric_route *route, const struct link_request *write)
{
    struct link_request *before = route->run.waiting;
    if (before == write) {
        route->run.waiting = next_of(write);
    } else {
        while (next_of(before) != write)
            before = next_of(before);
        before->notes[NEXT] = write->notes[NEXT];
    }
    update_due(route);
}

void delivery_take_write(struct fabric_port *port, struct link_request *write, int status)
{
    struct fabric_route *route = route_of(write);
    if (!route->fabric->orders_reads) {
        if (status == 0)
            read_one_back(port, write);
        else
            write->done(write, status);
    } else if (status < 0 && (write->notes[AWAITED] & ITS_TURN)) {
        /* A dead peer's connection may never take the read. */
        leave_run(route, write);
        write->done(write, status);
    } else {
        end_awaited(write, ITS_COMPLETION, status);
    }
}

void delivery_post_reads(struct fabric_port *port)
{
    struct link_request *write = port->unread;
    struct fabric_route *route, *following;
    port->unread = NULL;
    for (struct link_request *next; write; write = next) {
        next = next_of(write);
        read_one_back(port, write);
    }
    DL_FOREACH_SAFE2(port->due, route, following, run.next)
        read_run_back(route);
}
