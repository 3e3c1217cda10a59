/* Frames over the real provider, and the thread that moves them while the program does not. */
#include "shim.h"
#include <sys/mman.h>
#include <time.h>

enum {
    PROBE_AFTER = 50 * MILLISECOND,
    GIVE_UP_AFTER = 200 * MILLISECOND,
    CONNECT_WITHIN_SECONDS = 4,
    LINGER = 20 * MILLISECOND,
    SHORTEST_NAP = 100 * MICROSECOND,
    LONGEST_NAP = 4 * MILLISECOND,
    BATCH = 64,
    BUFFER_SIZE = sizeof(struct frame) + LARGEST_FRAME,
    RESIDENT_SIZE = 256 << 10, /* what a receive buffer keeps of its pages */
};

struct frame *frame_new(const struct header *header, const void *payload, size_t size)
{
    struct frame *frame = allocate(sizeof *frame + size);
    frame->header = *header;
    frame->length = sizeof *header + size;
    if (payload)
        memcpy(frame->payload, payload, size);
    return frame;
}

void frames_free(struct frame *list)
{
    struct frame *frame, *later;
    DL_FOREACH_SAFE(list, frame, later)
        free(frame);
}

struct path *wire_path(struct endpoint *endpoint, const struct name *name)
{
    struct path *path;
    HASH_FIND(hh, endpoint->paths, name, sizeof *name, path);
    if (path)
        return path;
    path = allocate(sizeof *path);
    path->name = *name;
    DEMAND(fi_av_insert(endpoint->real_vector, name, 1, &path->address, 0, NULL) == 1, "an address is malformed");
    HASH_ADD(hh, endpoint->paths, name, sizeof *name, path);
    return path;
}

/* Fails every operation in flight to the peer, as a NIC does when its retries have run out. */
static void path_fail(struct endpoint *endpoint, struct path *path, int error)
{
    struct frame *frame, *later_frame;
    DL_FOREACH_SAFE(path->waiting, frame, later_frame) {
        path->frames--;
        free(frame);
    }
    path->waiting = NULL;
    path->refused_since = 0;
    struct operation *operation, *later;
    HASH_ITER(by_id, endpoint->by_id, operation, later)
        if (operation->path == path)
            operation_finish(endpoint, operation->id, error, NULL);
}

/* A provider with a protocol of its own has packets of its own under way too, such as a handshake. */
static void path_lose(struct endpoint *endpoint, struct path *path, int error)
{
    if (settings.profile->emulates)
        events_report(endpoint, error);
    path_fail(endpoint, path, error);
}

/* The real provider refuses only while it has no connection, so lasting refusals mean that the peer is gone.
 */
static void path_push(struct endpoint *endpoint, struct path *path, uint64_t time)
{
    uint64_t patience = path->connected ? GIVE_UP_AFTER : (uint64_t)CONNECT_WITHIN_SECONDS * 1000 * MILLISECOND;
    while (path->waiting) {
        struct frame *frame = path->waiting;
        if (fi_send(endpoint->real, &frame->header, frame->length, NULL, path->address, frame) != 0) {
            if (!path->refused_since)
                path->refused_since = time;
            else if (time - path->refused_since > patience)
                path_lose(endpoint, path, FI_EHOSTUNREACH);
            return;
        }
        DL_DELETE(path->waiting, frame);
        DL_APPEND(endpoint->sent, frame);
        path->connected = true;
        path->refused_since = 0;
        path->last_sent = time;
    }
}

static void release_due(struct endpoint *endpoint, uint64_t time)
{
    struct frame *frame, *later;
    DL_FOREACH_SAFE(endpoint->held, frame, later) {
        if (frame->due <= time) {
            DL_DELETE(endpoint->held, frame);
            DL_APPEND(frame->path->waiting, frame);
        }
    }
}

void wire_send(struct endpoint *endpoint, struct path *path, struct frame *frame, uint64_t due)
{
    frame->header.source = endpoint->name;
    frame->path = path;
    frame->due = due;
    path->frames++;
    DL_APPEND(endpoint->held, frame);
    uint64_t time = now();
    release_due(endpoint, time);
    path_push(endpoint, path, time);
}

static void post_buffer(struct endpoint *endpoint, struct frame *buffer)
{
    DEMAND(fi_recv(endpoint->real, &buffer->header, buffer->length, NULL, FI_ADDR_UNSPEC, buffer) == 0,
           "the real provider refused a receive");
}

static void frame_done(struct endpoint *endpoint, struct frame *frame, bool failed)
{
    if (!frame->path) {
        if (!failed)
            target_serve(endpoint, frame);
        if (frame->header.size > RESIDENT_SIZE)
            madvise((char *)frame + RESIDENT_SIZE, BUFFER_SIZE - RESIDENT_SIZE, MADV_DONTNEED);
        post_buffer(endpoint, frame);
        return;
    }
    if (failed)
        path_lose(endpoint, frame->path, FI_ECONNRESET);
    else if (frame->header.kind == SEND)
        operation_finish(endpoint, frame->header.id, 0, NULL);
    frame->path->frames--;
    DL_DELETE(endpoint->sent, frame);
    free(frame);
}

/* Returns whether anything moved. */
bool wire_progress(struct endpoint *endpoint)
{
    uint64_t time = now();
    release_due(endpoint, time);
    target_land(endpoint, time, NULL);
    for (struct path *path = endpoint->paths; path; path = path->hh.next) {
        if (path->operations && !path->frames && time - path->last_sent > PROBE_AFTER)
            wire_send(endpoint, path, frame_new(&(struct header){.kind = PROBE}, NULL, 0), 0);
        path_push(endpoint, path, time);
    }

    struct fi_cq_entry entries[BATCH];
    ssize_t count = fi_cq_read(endpoint->real_queue, entries, BATCH);
    for (ssize_t i = 0; i < count; i++)
        frame_done(endpoint, entries[i].op_context, false);
    struct fi_cq_err_entry error = {0};
    if (count == -FI_EAVAIL && fi_cq_readerr(endpoint->real_queue, &error, 0) == 1 && error.op_context)
        frame_done(endpoint, error.op_context, true);
    return count != -FI_EAGAIN;
}

/* Returns whether the NIC should look again soon, or -1 when the domain closes. */
static int nic_serve(struct domain *domain)
{
    LOCKED;
    bool busy = false;
    struct endpoint *endpoint;
    DL_FOREACH(domain->endpoints, endpoint) {
        for (int turn = 0; endpoint->enabled && turn < BATCH && wire_progress(endpoint); turn++)
            busy = true;
        busy |= endpoint->held || endpoint->landing;
    }
    return domain->closing ? -1 : busy;
}

void *nic_run(void *domain)
{
    long nap = SHORTEST_NAP;
    for (int busy; (busy = nic_serve(domain)) >= 0;) {
        if (busy)
            nap = SHORTEST_NAP;
        else if (nap < LONGEST_NAP)
            nap += nap / 4;
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
    return NULL;
}

int wire_open(struct endpoint *endpoint)
{
    struct domain *domain = endpoint->domain;
    struct fi_av_attr vector = {.type = FI_AV_TABLE};
    struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_CONTEXT};
    endpoint->name_size = sizeof endpoint->name;
    int error = fi_av_open(domain->real, &vector, &endpoint->real_vector, NULL);
    error = error ? error : fi_cq_open(domain->real, &queue, &endpoint->real_queue, NULL);
    error = error ? error : fi_endpoint(domain->real, domain->real_info, &endpoint->real, NULL);
    error = error ? error : fi_ep_bind(endpoint->real, &endpoint->real_vector->fid, 0);
    error = error ? error : fi_ep_bind(endpoint->real, &endpoint->real_queue->fid, FI_TRANSMIT | FI_RECV);
    error = error ? error : fi_enable(endpoint->real);
    error = error ? error : fi_getname(&endpoint->real->fid, &endpoint->name, &endpoint->name_size);
    for (int i = 0; i < WIRE_RECEIVES && !error; i++) {
        void *pages =
            mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED)
            return -FI_ENOMEM;
        madvise(pages, BUFFER_SIZE, MADV_NOHUGEPAGE);
        endpoint->buffers[i] = pages;
        endpoint->buffers[i]->length = sizeof(struct header) + LARGEST_FRAME;
        post_buffer(endpoint, endpoint->buffers[i]);
    }
    return error;
}

void wire_close(struct endpoint *endpoint)
{
    /* The delays stand for the network, so a delayed frame has already left this endpoint and must still be
     * delivered. */
    release_due(endpoint, UINT64_MAX);
    for (uint64_t end = now() + LINGER; endpoint->enabled && wire_progress(endpoint) && now() < end;)
        continue;

    if (endpoint->real)
        fi_close(&endpoint->real->fid);
    if (endpoint->real_queue)
        fi_close(&endpoint->real_queue->fid);
    if (endpoint->real_vector)
        fi_close(&endpoint->real_vector->fid);
    for (int i = 0; i < WIRE_RECEIVES; i++)
        if (endpoint->buffers[i])
            munmap(endpoint->buffers[i], BUFFER_SIZE);
    target_land(endpoint, UINT64_MAX, NULL);
    frames_free(endpoint->unserved);
    frames_free(endpoint->held);
    frames_free(endpoint->sent);
    frames_free(endpoint->unexpected);
    struct path *path = endpoint->paths;
    HASH_CLEAR(hh, endpoint->paths);
    while (path) {
        struct path *later = path->hh.next;
        path_fail(endpoint, path, FI_ECONNRESET);
        free(path);
        path = later;
    }
}
