/* The root: rank 0's side of the bootstrap. It polls all clients together, so a silent one cannot stall the job. */
#include "base/clock.h"
#include "base/host.h"
#include "bootstrap/root.h"
#include "bootstrap/stream.h"
#include "wire/packet.h"
#include <poll.h>
#include <stdlib.h>

/* Slots for clients that have yet to say who they are, beyond one for each rank. When all are taken, the oldest such
 * client is dropped. */
enum { SPARE_SEATS = 64 };

struct guest {
    uint64_t arrival;
    size_t received;
    struct root_request request;
    char *address;
    bool admitted;
};

struct meeting {
    struct launcher *launcher;
    const struct address *ours;
    size_t seats;
    struct pollfd *files; /* one for each seat, and then the listener */
    struct guest *guests;
    struct guest **by_rank;
    int present;
    uint64_t arrivals;
};

/* In constant time, so that timing tells nothing of the key. */
static bool key_matches(const char *ours, const char theirs[PARAM_TEXT_SIZE])
{
    size_t length = strlen(ours);
    unsigned difference = 0;
    for (size_t i = 0; i < PARAM_TEXT_SIZE; i++)
        difference |= (unsigned char)(theirs[i] ^ (i < length ? ours[i] : 0));
    return difference == 0;
}

int root_check_request(const struct launcher *launcher, const struct root_request *request)
{
    if (request->magic != ROOT_MAGIC || request->version != WIRE_VERSION)
        return fail(-EPROTO, "rank 0 speaks version %d of the rendezvous; use one release of libbtlofi throughout",
                    WIRE_VERSION);
    if (!key_matches(launcher->params->job_key, request->key))
        return fail(-EACCES, "rank 0 has another job_key");
    if (request->ranks != (uint32_t)launcher->ranks || request->rank == 0 || request->rank >= request->ranks)
        return fail(-EINVAL, "rank %u of size %u does not fit rank 0's job, of size %d", request->rank, request->ranks,
                    launcher->ranks);
    if (request->address_size < sizeof(struct address) || request->address_size > LARGEST_ADDRESS)
        return fail(-EINVAL, "no address has %u bytes", request->address_size);
    return 0;
}

int root_check_address(const struct address *ours, const struct root_request *request, const void *address)
{
    struct address head;
    int status = address_parse(ours, address, request->address_size, &head);
    if (status < 0)
        return fail(status, "rank 0 says: %s", error_cause());
    return head.proc == request->rank ? 0 : fail(-EINVAL, "the address is not that of rank %u", request->rank);
}

static struct root_answer answer_of(int status, size_t stride)
{
    struct root_answer answer = {.magic = ROOT_MAGIC, .status = status, .stride = (uint32_t)stride};
    if (status < 0)
        snprintf(answer.cause, sizeof answer.cause, "%s", error_cause());
    return answer;
}

/* Closes a client's connection. If `status` is an error, the client is first told why, unless that would block. */
static void dismiss(struct meeting *meeting, size_t seat, int status)
{
    struct guest *guest = &meeting->guests[seat];
    int *connection = &meeting->files[seat].fd;
    if (status < 0 && *connection >= 0) {
        struct root_answer answer = answer_of(status, 0);
        char unread[4096]; /* closing with unread input resets the connection, and can lose the answer */
        recv(*connection, unread, sizeof unread, MSG_DONTWAIT);
        stream_write(*connection, &answer, sizeof answer, 0);
    }
    if (guest->admitted) {
        meeting->by_rank[guest->request.rank] = NULL;
        meeting->present--;
    }
    close_descriptor(connection);
    char *address = guest->address;
    memset(guest, 0, sizeof *guest);
    free(address);
}

static size_t oldest_unknown(const struct meeting *meeting)
{
    size_t oldest = meeting->seats;
    for (size_t seat = 0; seat < meeting->seats; seat++) {
        const struct guest *guest = &meeting->guests[seat];
        if (!guest->admitted && (oldest == meeting->seats || guest->arrival < meeting->guests[oldest].arrival))
            oldest = seat;
    }
    return oldest;
}

/* Accepts a client into an empty slot, whose `arrival` of 0 is the oldest, or else in place of the oldest client that
 * has not been admitted. */
static int seat_newcomer(struct meeting *meeting)
{
    int connection = accept4(meeting->files[meeting->seats].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 && errno != EMFILE && errno != ENFILE)
        return 0;
    if (connection < 0) {
        for (size_t seat = 0; seat < meeting->seats; seat++) {
            if (meeting->files[seat].fd >= 0 && !meeting->guests[seat].admitted) {
                dismiss(meeting, seat, 0);
                return 0;
            }
        }
        return fail(-EMFILE, "rank 0 needs a descriptor for each of the %d ranks; raise its ulimit -n",
                    meeting->launcher->ranks);
    }
    size_t seat = oldest_unknown(meeting);
    dismiss(meeting, seat, 0);
    meeting->files[seat].fd = connection;
    meeting->guests[seat].arrival = ++meeting->arrivals;
    return 0;
}

static int admit(struct meeting *meeting, struct guest *guest)
{
    int status = root_check_address(meeting->ours, &guest->request, guest->address);
    if (status < 0)
        return status;
    if (meeting->by_rank[guest->request.rank])
        return fail(-EEXIST, "another process has joined as rank %u already", guest->request.rank);
    meeting->by_rank[guest->request.rank] = guest;
    meeting->present++;
    guest->admitted = true;
    return 0;
}

/* Reads more of a client's request. If an admitted client hangs up, its rank is free for the next that claims it. */
static void listen_to(struct meeting *meeting, size_t seat)
{
    struct guest *guest = &meeting->guests[seat];
    const size_t head = sizeof guest->request;
    size_t wanted = (guest->address ? head + guest->request.address_size : head) - guest->received;
    char *to = guest->address ? guest->address + (guest->received - head) : (char *)&guest->request + guest->received;
    ssize_t count = guest->admitted ? 0 : recv(meeting->files[seat].fd, to, wanted, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        dismiss(meeting, seat, 0);
    if (count <= 0)
        return;
    guest->received += (size_t)count;
    if ((size_t)count < wanted)
        return;
    int status = guest->address ? admit(meeting, guest) : root_check_request(meeting->launcher, &guest->request);
    if (status == 0 && !guest->address && !(guest->address = malloc(guest->request.address_size)))
        status = fail_memory();
    if (status < 0)
        dismiss(meeting, seat, status);
}

static bool has_come(void *data, int rank)
{
    return rank == 0 || ((struct meeting *)data)->by_rank[rank];
}

static int gather_guests(struct meeting *meeting, uint64_t deadline)
{
    int status = 0;
    while (meeting->present < meeting->launcher->ranks && status == 0) {
        if (clock_now() >= deadline)
            return launcher_name_missing(meeting->launcher, has_come, meeting);
        if (poll(meeting->files, meeting->seats + 1, milliseconds_until(deadline)) < 0) {
            status = errno == EINTR ? 0 : fail_errno("waiting for the ranks (is ulimit -n above their number?)");
            continue;
        }
        for (size_t seat = 0; seat < meeting->seats; seat++)
            if (meeting->files[seat].revents)
                listen_to(meeting, seat);
        if (meeting->files[meeting->seats].revents)
            status = seat_newcomer(meeting);
    }
    return status;
}

/* Sends every rank the table of addresses. A failed write is ignored: that rank's death is noticed like any other, when
 * the rank is first needed. */
static int tell_guests(struct meeting *meeting)
{
    struct launcher *launcher = meeting->launcher;
    size_t stride = meeting->ours->size, ranks = (size_t)launcher->ranks;
    for (size_t rank = 1; rank < ranks; rank++)
        stride = max_u64(stride, meeting->by_rank[rank]->request.address_size);
    int status = launcher_allocate_table(launcher, stride);
    if (status < 0)
        return status;
    memcpy(launcher->table, meeting->ours, meeting->ours->size);
    for (size_t rank = 1; rank < ranks; rank++)
        memcpy(launcher->table + rank * stride, meeting->by_rank[rank]->address,
               meeting->by_rank[rank]->request.address_size);

    struct root_answer answer = answer_of(0, stride);
    uint64_t deadline = clock_now() + launcher->params->job_timeout;
    for (size_t seat = 0; seat < meeting->seats; seat++)
        if (meeting->guests[seat].admitted &&
            stream_write(meeting->files[seat].fd, &answer, sizeof answer, deadline) == 0)
            stream_write(meeting->files[seat].fd, launcher->table, stride * ranks, deadline);
    return 0;
}

static int open_listener(const struct addrinfo *places, const char *root)
{
    int error = EADDRNOTAVAIL;
    for (const struct addrinfo *place = places; place && error != EADDRINUSE; place = place->ai_next) {
        int listener = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        /* A killed launch must not leave the port taken. */
        if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(listener, place->ai_addr, place->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0)
            return listener;
        error = errno;
        close_descriptor(&listener);
    }
    return fail(-error, "rank 0 cannot listen at %s: %s", root, strerror(error));
}

static int hold(struct meeting *meeting, int listener, uint64_t deadline)
{
    for (size_t seat = 0; seat <= meeting->seats; seat++)
        meeting->files[seat] = (struct pollfd){.fd = seat < meeting->seats ? -1 : listener, .events = POLLIN};
    int status = gather_guests(meeting, deadline);
    /* The listener closes before any rank is answered, so that one which joins its next job at once cannot reach it. */
    close_descriptor(&listener);
    if (status == 0)
        status = tell_guests(meeting);
    for (size_t seat = 0; seat < meeting->seats; seat++)
        dismiss(meeting, seat, meeting->guests[seat].admitted ? status : 0);
    return status;
}

int root_serve(struct launcher *launcher, const struct addrinfo *places, const struct address *address,
               uint64_t deadline)
{
    size_t seats = (size_t)launcher->ranks + SPARE_SEATS;
    struct meeting meeting = {.launcher = launcher,
                              .ours = address,
                              .seats = seats,
                              .files = calloc(seats + 1, sizeof *meeting.files),
                              .guests = calloc(seats, sizeof *meeting.guests),
                              .by_rank = calloc((size_t)launcher->ranks, sizeof *meeting.by_rank),
                              .present = 1};
    int status = meeting.files && meeting.guests && meeting.by_rank ? open_listener(places, launcher->params->root)
                                                                    : fail_memory();
    if (status >= 0)
        status = hold(&meeting, status, deadline);
    free(meeting.files);
    free(meeting.guests);
    free(meeting.by_rank);
    return status;
}
