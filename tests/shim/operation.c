/* The provider's hold on a context and on buffers, from a post until its completion is read. */
#include "shim.h"

enum { MARK = 0xA5, MARKED_BYTES = 256, REGIONS = 3 };

/* How many bytes of a context are the provider's. */
static size_t owned_size(void)
{
    uint64_t mode = settings.profile->mode;
    return mode & FI_CONTEXT2 ? sizeof(struct fi_context2) : mode & FI_CONTEXT ? sizeof(struct fi_context) : 0;
}

static size_t marked_part(const struct operation *receive)
{
    return receive->size < MARKED_BYTES ? receive->size : MARKED_BYTES;
}

static bool is_marked(const unsigned char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == MARK && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void take_context(struct endpoint *endpoint, struct operation *operation)
{
    struct operation *other;
    DEMAND(operation->context, "an operation has no fi_context2");
    HASH_FIND(by_context, endpoint->by_context, &operation->context, sizeof(void *), other);
    DEMAND(!other, "a context was posted again while the provider owns it");
    HASH_ADD(by_context, endpoint->by_context, context, sizeof(void *), operation);
    memset(operation->context, MARK, owned_size());
}

static void take_receive_buffer(struct endpoint *endpoint, struct operation *receive)
{
    struct operation *other;
    HASH_FIND(by_target, endpoint->by_target, &receive->target, sizeof(void *), other);
    DEMAND(!other, "a receive buffer was posted again while the provider owns it");
    HASH_ADD(by_target, endpoint->by_target, target, sizeof(void *), receive);
    memset(receive->target, MARK, marked_part(receive));
    DL_APPEND(endpoint->receives, receive);
    endpoint->receive_count++;
}

struct operation *operation_start(struct endpoint *endpoint, const struct operation *model)
{
    static uint64_t serial;
    struct operation *operation = allocate(sizeof *operation);
    *operation = *model;
    operation->id = ++serial;
    HASH_ADD(by_id, endpoint->by_id, id, sizeof operation->id, operation);
    if (owned_size())
        take_context(endpoint, operation);
    if (operation->source)
        operation->source_copy = memcpy(allocate(operation->size + 1), operation->source, operation->size);
    for (int i = 0; i < REGIONS; i++)
        if (operation->regions[i])
            operation->regions[i]->users++;
    if (operation->kind == RECEIVE)
        take_receive_buffer(endpoint, operation);
    else
        operation->path->operations++;
    endpoint->transmits += operation->kind != RECEIVE;
    endpoint->writes += operation->kind == WRITE;
    return operation;
}

/* Takes an operation off the lists of those in flight. */
void operation_withdraw(struct endpoint *endpoint, struct operation *operation)
{
    HASH_DELETE(by_id, endpoint->by_id, operation);
    if (operation->kind == RECEIVE) {
        DL_DELETE(endpoint->receives, operation);
        HASH_DELETE(by_target, endpoint->by_target, operation);
        endpoint->receive_count--;
    } else {
        operation->path->operations--;
    }
}

/* Queues the completion, unless the operation has finished already. It takes `arrival`. */
void operation_finish(struct endpoint *endpoint, uint64_t id, int error, struct frame *arrival)
{
    struct operation *operation;
    HASH_FIND(by_id, endpoint->by_id, &id, sizeof id, operation);
    if (!operation) {
        free(arrival);
        return;
    }
    operation_withdraw(endpoint, operation);
    operation->error = error;
    operation->arrival = arrival;
    operation->due = random_due();
    queue_add(endpoint->queue, operation);
}

void receives_match(struct endpoint *endpoint)
{
    while (endpoint->receives && endpoint->unexpected) {
        struct frame *message = endpoint->unexpected;
        DL_DELETE(endpoint->unexpected, message);
        endpoint->unexpected_count--;
        int error = message->header.size > endpoint->receives->size ? FI_ETRUNC : 0;
        operation_finish(endpoint, endpoint->receives->id, error, message);
    }
}

void operation_hand_back(struct operation *operation)
{
    if (operation->context && owned_size())
        DEMAND(is_marked(operation->context, owned_size()), "a context was written while the provider owns it");
    if (operation->source)
        DEMAND(memcmp(operation->source, operation->source_copy, operation->size) == 0,
               "a source buffer was written while the provider owns it");
    if (operation->kind == RECEIVE)
        DEMAND(is_marked(operation->target, marked_part(operation)),
               "a receive buffer was written while the provider owns it");
    if (operation->target && !operation->error)
        memcpy(operation->target, operation->arrival->payload, operation->arrival->header.size);
}

void operation_free(struct endpoint *endpoint, struct operation *operation)
{
    if (operation->context && endpoint->by_context)
        HASH_DELETE(by_context, endpoint->by_context, operation);
    for (int i = 0; i < REGIONS; i++)
        if (operation->regions[i])
            operation->regions[i]->users--;
    endpoint->transmits -= operation->path != NULL;
    endpoint->writes -= operation->kind == WRITE;
    free(operation->source_copy);
    free(operation->arrival);
    free(operation);
}
