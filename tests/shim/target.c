/* What the NIC does with a frame that has arrived. */
#include "shim.h"
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

union element {
    uint64_t bits;
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    float f32;
    double f64;
};

size_t atomic_size(enum fi_datatype type)
{
    if (type == FI_INT32 || type == FI_UINT32 || type == FI_FLOAT)
        return 4;
    return type == FI_INT64 || type == FI_UINT64 || type == FI_DOUBLE ? 8 : 0;
}

bool atomic_supported(enum fi_datatype type, enum fi_op op)
{
    if (!settings.profile->atomics || !atomic_size(type))
        return false;
    if (op == FI_BAND || op == FI_BOR || op == FI_BXOR || op == FI_CSWAP)
        return type != FI_FLOAT && type != FI_DOUBLE;
    return op == FI_SUM || op == FI_MIN || op == FI_MAX || op == FI_ATOMIC_READ || op == FI_ATOMIC_WRITE;
}

static bool less(enum fi_datatype type, union element a, union element b)
{
    switch (type) {
    case FI_INT32:
        return a.i32 < b.i32;
    case FI_INT64:
        return a.i64 < b.i64;
    case FI_FLOAT:
        return a.f32 < b.f32;
    case FI_DOUBLE:
        return a.f64 < b.f64;
    default:
        return a.bits < b.bits;
    }
}

static union element combine(const struct header *request, union element old)
{
    union element operand = {request->operand};
    switch (request->op) {
    case FI_SUM:
        if (request->type == FI_FLOAT)
            return (union element){.f32 = old.f32 + operand.f32};
        if (request->type == FI_DOUBLE)
            return (union element){.f64 = old.f64 + operand.f64};
        return (union element){old.bits + operand.bits};
    case FI_BAND:
        return (union element){old.bits & operand.bits};
    case FI_BOR:
        return (union element){old.bits | operand.bits};
    case FI_BXOR:
        return (union element){old.bits ^ operand.bits};
    case FI_MIN:
        return less(request->type, operand, old) ? operand : old;
    case FI_MAX:
        return less(request->type, old, operand) ? operand : old;
    case FI_CSWAP:
        return old.bits == request->compare ? operand : old;
    case FI_ATOMIC_WRITE:
        return operand;
    default:
        return old;
    }
}

/* Copies as a device does: unseen by sanitizers, and without a fault where the program has unmapped the pages. */
static void dma(void *to, const void *from, size_t size)
{
    struct iovec here = {to, size}, there = {(void *)from, size};
    if (syscall(SYS_process_vm_readv, gettid(), &here, 1, &there, 1, 0) < 0 && errno == ENOSYS) /* as under QEMU */
        memmove(to, from, size);
}

/* Applies an atomic. It is atomic with the NIC's other atomics, but not with the CPU's. */
static void apply_atomic(const struct header *request, char *place, void *result)
{
    union element old = {0};
    dma(&old, place, request->size);
    union element new = combine(request, old);
    dma(place, &new, request->size);
    memcpy(result, &old, request->size);
}

void target_land(struct endpoint *endpoint, uint64_t time, const struct name *source)
{
    struct frame *write, *last = NULL;
    DL_FOREACH(endpoint->landing, write)
        if (write->due <= time || (source && memcmp(&write->header.source, source, sizeof *source) == 0))
            last = write;
    /* Writes land in the order of their arrival. */
    for (bool more = last; more; free(write)) {
        write = endpoint->landing;
        more = write != last;
        DL_DELETE(endpoint->landing, write);
        dma(write->place, write->payload, write->header.size);
    }
}

static void take_write(struct endpoint *endpoint, const struct frame *frame, char *place)
{
    if (settings.profile->landing != AFTER_ARRIVAL) {
        dma(place, frame->payload, frame->header.size);
        return;
    }
    struct frame *write = frame_new(&frame->header, frame->payload, frame->header.size);
    write->place = place;
    write->due = now() + random_below(4 * MILLISECOND);
    DL_APPEND(endpoint->landing, write);
}

static void refuse_access(struct endpoint *endpoint, const struct header *request, int error)
{
    DEMAND(error, "the target has crashed on a dead key");
    if (is_emulated(endpoint->domain, request->kind))
        events_report(endpoint, error); /* and the initiator never hears of it */
    else
        wire_send(endpoint, wire_path(endpoint, &request->source),
                  frame_new(&(struct header){.kind = ANSWER, .id = request->id, .error = error}, NULL, 0), 0);
}

struct frame *target_access(struct endpoint *endpoint, const struct frame *frame)
{
    static const uint64_t rights[] = {
        [WRITE] = FI_REMOTE_WRITE, [READ] = FI_REMOTE_READ, [ATOMIC] = FI_REMOTE_READ | FI_REMOTE_WRITE};
    const struct header *request = &frame->header;
    char *place = region_resolve(endpoint, request, rights[request->kind]);
    if (!place)
        return NULL;
    size_t size = request->kind != WRITE ? request->size : 0;
    struct frame *answer = frame_new(&(struct header){.kind = ANSWER, .id = request->id, .size = size}, NULL, size);
    if (request->kind != WRITE)
        target_land(endpoint, 0, &request->source);
    if (request->kind == WRITE)
        take_write(endpoint, frame, place);
    else if (request->kind == READ)
        dma(answer->payload, place, size);
    else
        apply_atomic(request, place, answer->payload);
    return answer;
}

static void serve_access(struct endpoint *endpoint, const struct frame *frame)
{
    const struct header *request = &frame->header;
    bool is_stranger = settings.profile->knows_initiators && !vector_holds(endpoint->vector, &request->source);
    struct frame *answer = is_stranger ? NULL : target_access(endpoint, frame);
    if (!answer)
        refuse_access(endpoint, request, is_stranger ? FI_ENOTCONN : settings.profile->bad_key);
    else if (request->id)
        wire_send(endpoint, wire_path(endpoint, &request->source), answer, 0);
    else
        free(answer);
}

static bool needs_the_target(const struct endpoint *endpoint, const struct header *request)
{
    struct sockaddr_in ours, theirs;
    memcpy(&ours, &endpoint->name, sizeof ours);
    memcpy(&theirs, &request->source, sizeof theirs);
    return settings.profile->software || is_emulated(endpoint->domain, request->kind) ||
           (endpoint->domain->own_shm && ours.sin_addr.s_addr == theirs.sin_addr.s_addr);
}

void target_serve_in_software(struct endpoint *endpoint)
{
    for (struct frame *frame; (frame = endpoint->unserved); free(frame)) {
        DL_DELETE(endpoint->unserved, frame);
        serve_access(endpoint, frame);
    }
}

static void take_message(struct endpoint *endpoint, const struct frame *frame)
{
    struct frame *message = frame_new(&frame->header, frame->payload, frame->header.size);
    counts[SHIM_ARRIVALS]++;
    counts[SHIM_UNEXPECTED] += !endpoint->receives;
    DL_APPEND(endpoint->unexpected, message);
    endpoint->unexpected_count++;
    receives_match(endpoint);
    DEMAND(!endpoint->match_entries || endpoint->unexpected_count <= endpoint->match_entries,
           "the NIC has no list entry left for an arrival, and may not match in software");
}

void target_serve(struct endpoint *endpoint, const struct frame *frame)
{
    const struct header *header = &frame->header;
    if (header->kind == SEND) {
        take_message(endpoint, frame);
    } else if (header->kind == ANSWER && header->id) {
        operation_finish(endpoint, header->id, header->error, frame_new(header, frame->payload, header->size));
    } else if (header->kind == ANSWER) {
        queue_stray_error(endpoint->queue, header->error); /* a write failed after its early completion */
    } else if (header->kind != PROBE && needs_the_target(endpoint, header)) {
        struct frame *copy = frame_new(header, frame->payload, header->kind == WRITE ? header->size : 0);
        DL_APPEND(endpoint->unserved, copy);
    } else if (header->kind != PROBE) {
        serve_access(endpoint, frame);
    }
}
