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

static void serve_access(struct endpoint *endpoint, const struct frame *frame)
{
    static const uint64_t rights[] = {
        [WRITE] = FI_REMOTE_WRITE, [READ] = FI_REMOTE_READ, [ATOMIC] = FI_REMOTE_READ | FI_REMOTE_WRITE};
    const struct header *request = &frame->header;
    char *place = region_resolve(endpoint, request, rights[request->kind]);
    size_t size = place && request->kind != WRITE ? request->size : 0;
    struct frame *answer = frame_new(
        &(struct header){.kind = ANSWER, .id = request->id, .size = size, .error = place ? 0 : FI_EACCES}, NULL, size);
    if (place && request->kind == WRITE)
        dma(place, frame->payload, request->size);
    else if (place && request->kind == READ)
        dma(answer->payload, place, size);
    else if (place)
        apply_atomic(request, place, answer->payload);

    if (request->id || !place)
        wire_send(endpoint, wire_path(endpoint, &request->source), answer, 0);
    else
        free(answer);
}

void target_serve(struct endpoint *endpoint, const struct frame *frame)
{
    const struct header *header = &frame->header;
    if (header->kind == SEND) {
        struct frame *message = frame_new(header, frame->payload, header->size);
        DL_APPEND(endpoint->unexpected, message);
        receives_match(endpoint);
    } else if (header->kind == ANSWER && header->id) {
        operation_finish(endpoint, header->id, header->error, frame_new(header, frame->payload, header->size));
    } else if (header->kind == ANSWER) {
        queue_stray_error(endpoint->queue, header->error); /* a write failed after its early completion */
    } else if (header->kind != PROBE) {
        serve_access(endpoint, frame);
    }
}
