/* Registration, and asking a peer for a key.
 *
 * Within one host, osc gives us a dynamic window's key where it lies in the target's table. When the target attaches or
 * detaches memory meanwhile, the table moves, and we read a torn key or that of another region. We then ask the target
 * for the right one. osc repeats a refused call until the answer has come. */
#include "../buffers.h"
#include "parts.h"

#include <utlist.h>

/* It guards the list of our handles, and each peer's query. No call into the library is made under it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static handle_t *handles;

static handle_t *register_memory(mca_btl_base_module_t *btl, peer_t *peer, void *base, size_t size, uint32_t flags)
{
    unsigned access = (flags & MCA_BTL_REG_FLAG_REMOTE_READ ? BTL_READ : 0U) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_WRITE ? BTL_WRITE : 0U) |
                      (flags & MCA_BTL_REG_FLAG_REMOTE_ATOMIC ? BTL_ATOMIC : 0U);
    (void)btl, (void)peer;
    /* osc/rdma 4.1 checks the memory of a new window, but not what is attached to a dynamic one. */
    if (is_on_device(base)) {
        SAY(SAY_ERRORS, "a window cannot expose a GPU's memory");
        return NULL;
    }
    handle_t *handle = malloc(sizeof *handle);
    if (!handle || btl_register(plugin.module, base, size, access, &handle->region) < 0) {
        SAY(SAY_CHOICES, "%s", btl_last_error());
        free(handle);
        return NULL;
    }
    btl_region_key(handle->region, &handle->key);
    handle->address = (uintptr_t)base;
    handle->size = size;
    handle->prev = NULL;
    /* Only windows allow atomics. */
    if (access & BTL_ATOMIC) {
        pthread_mutex_lock(&mutex);
        DL_APPEND(handles, handle);
        pthread_mutex_unlock(&mutex);
    }
    return handle;
}

static int deregister_memory(mca_btl_base_module_t *btl, handle_t *handle)
{
    (void)btl;
    pthread_mutex_lock(&mutex);
    if (handle->prev)
        DL_DELETE(handles, handle);
    pthread_mutex_unlock(&mutex);
    if (plugin.module)
        btl_deregister(handle->region);
    free(handle);
    return OPAL_SUCCESS;
}

static void answer(struct key_query *query)
{
    const handle_t *handle;
    query->state = QUERY_MISSING;
    DL_FOREACH(handles, handle) {
        if (query->address >= handle->address && query->address + query->size <= handle->address + handle->size) {
            query->state = QUERY_FOUND;
            query->key = handle->key;
            return;
        }
    }
}

static void on_query(const struct btl_message *message, void *data)
{
    struct key_query query;
    peer_t *peer = *btl_endpoint_data(message->source);
    (void)data;
    if (message->size != sizeof query)
        return;
    memcpy(&query, message->data, sizeof query);
    bool is_question = query.state == QUERY_ASKED;
    pthread_mutex_lock(&mutex);
    if (is_question)
        answer(&query);
    else if (peer && peer->query)
        *peer->query = query;
    pthread_mutex_unlock(&mutex);
    if (is_question)
        btl_reply(message, TAG_KEY_QUERY, NULL, 0, &query, sizeof query, 0);
}

int key_ask(peer_t *peer, uint64_t address, size_t size, struct key *key)
{
    const struct key_query question = {.state = QUERY_ASKED, address, size};
    struct key_query before = question;
    pthread_mutex_lock(&mutex);
    if (peer->query || (peer->query = calloc(1, sizeof *peer->query)))
        before = *peer->query;
    bool is_answered = before.state >= QUERY_FOUND && before.address == address && before.size == size;
    if (before.state != QUERY_ASKED)
        *peer->query = is_answered ? (struct key_query){.state = QUERY_NONE} : question;
    pthread_mutex_unlock(&mutex);
    if (is_answered) {
        *key = before.key;
        return before.state == QUERY_FOUND ? 0 : -ERANGE;
    }
    int status = before.state == QUERY_ASKED ? 0
                                             : btl_send(current_context(), peer->endpoint, TAG_KEY_QUERY, &question,
                                                        sizeof question, BTL_QUEUE);
    return status < 0 ? status : -EAGAIN;
}

void keys_fill(mca_btl_base_module_t *module)
{
    module->btl_register_mem = register_memory;
    module->btl_deregister_mem = deregister_memory;
    btl_set_handler(plugin.module, TAG_KEY_QUERY, on_query, NULL);
}
