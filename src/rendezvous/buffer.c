/* Getting a payload into the library's own memory. A channel has one such buffer at a time, which bounds that memory.
 */
#include "rendezvous/rendezvous.h"
#include <inttypes.h>
#include <stdlib.h>

void rendezvous_buffer_free(struct rendezvous_buffer *buffer)
{
    channel_remove_ref(buffer->channel, &buffer->ref);
    rendezvous_of(buffer->channel)->buffer = NULL;
    free(buffer);
}

static void drop(struct channel_ref *ref)
{
    rendezvous_buffer_free(CONTAINER_OF(ref, struct rendezvous_buffer, ref));
}

int rendezvous_buffer_start(struct channel *channel, const struct rendezvous_request *request)
{
    uint64_t size = request->key.size, most = channel->worker->shared->params.max_message;
    if (size > most)
        return fail(-EMSGSIZE, "its %" PRIu64 " bytes exceed max_message, %" PRIu64, size, most);
    struct rendezvous_buffer *buffer = malloc(sizeof *buffer + size);
    if (!buffer)
        return fail_memory();
    *buffer = (struct rendezvous_buffer){.channel = channel, .size = size, .completion = completion_inner(NULL)};
    channel_add_ref(channel, &buffer->ref, drop);
    rendezvous_of(channel)->buffer = buffer;
    int status = rendezvous_get(channel, request, buffer->bytes, size, &buffer->completion);
    if (status < 0)
        rendezvous_buffer_free(buffer);
    return status;
}
