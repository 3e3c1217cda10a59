/* Sends and receives.
 *
 * ob1 may make no further progress call once a send has completed, so a send completes only when its message has left
 * this process. The first send to a peer since the last progress call goes inline, through btl_sendi. Later ones become
 * descriptors, which the library packs into shared packets. */
#include "parts.h"

#include <utlist.h>

/* The library copies a payload up to this size even from a fragment. */
enum { COPIED_SIZE = 1024 };

/* Open MPI's descriptor of a send. A large one is stored in its fragment's `room`. A small one comes from malloc, with
 * its bytes behind it, and so does any when fragments have run out: sends to a slow rank must not stall the others. */
struct descriptor {
    mca_btl_base_descriptor_t base;
    mca_btl_base_segment_t segment;
    struct btl_completion completion;
    struct btl_fragment *fragment; /* or NULL */
    peer_t *peer;
    mca_btl_base_tag_t tag;
    struct descriptor *prev, *next; /* among its peer's parked ones */
};

_Static_assert(sizeof(struct descriptor) <= BTL_FRAGMENT_ROOM, "a descriptor must fit its fragment's room");

static mca_btl_base_module_t *module;
/* It guards each peer's list of parked sends. No call into the library is made under it. */
static pthread_mutex_t parking = PTHREAD_MUTEX_INITIALIZER;

static peer_t *parkers; /* the peers that have any */
static atomic_uint parker_count;

/* `data` is the tag's entry in Open MPI's table of callbacks. ob1 and osc have closed by the time that the
 * module does. */
static void deliver(const struct btl_message *message, void *data)
{
    const mca_btl_active_message_callback_t *trigger = data;
    mca_btl_base_segment_t segment = {.seg_addr.pval = (void *)message->data, .seg_len = message->size};
    if (!trigger->cbfunc || !plugin.module)
        return;
#if OMPI_MAJOR_VERSION >= 5
    trigger->cbfunc(module, &(mca_btl_base_receive_descriptor_t){*btl_endpoint_data(message->source), &segment, 1,
                                                                 (mca_btl_base_tag_t)message->tag, trigger->cbdata});
#else
    mca_btl_base_descriptor_t descriptor;
    descriptor.des_segments = &segment;
    descriptor.des_segment_count = 1;
    trigger->cbfunc(module, (mca_btl_base_tag_t)message->tag, &descriptor, trigger->cbdata);
#endif
}

static mca_btl_base_descriptor_t *allocate(mca_btl_base_module_t *btl, peer_t *peer, uint8_t order, size_t size,
                                           uint32_t flags)
{
    struct btl_fragment *fragment = NULL;
    (void)order;
    if (size > btl->btl_max_send_size)
        return NULL;
    bool is_pooled = size > COPIED_SIZE && btl_fragment_alloc(current_context(), &fragment) == 0;
    struct descriptor *descriptor = is_pooled ? fragment->room : malloc(sizeof *descriptor + size);
    if (!descriptor)
        return NULL;
    descriptor->base.des_segments = &descriptor->segment;
    descriptor->base.des_segment_count = 1;
    descriptor->base.des_cbfunc = NULL;
    descriptor->base.des_flags = flags;
    descriptor->base.order = MCA_BTL_NO_ORDER;
    descriptor->segment =
        (mca_btl_base_segment_t){.seg_addr.pval = is_pooled ? fragment->data : descriptor + 1, .seg_len = size};
    descriptor->fragment = fragment;
    descriptor->peer = peer;
    return &descriptor->base;
}

static int release(mca_btl_base_module_t *btl, mca_btl_base_descriptor_t *base)
{
    (void)btl;
    struct descriptor *descriptor = (struct descriptor *)base;
    if (descriptor->fragment)
        btl_fragment_free(descriptor->fragment);
    else
        free(descriptor);
    return OPAL_SUCCESS;
}

static mca_btl_base_descriptor_t *prepare(mca_btl_base_module_t *btl, peer_t *peer, opal_convertor_t *convertor,
                                          uint8_t order, size_t reserve, size_t *size, uint32_t flags)
{
    if (*size > btl->btl_max_send_size - reserve)
        *size = btl->btl_max_send_size - reserve;
    mca_btl_base_descriptor_t *base = allocate(btl, peer, order, reserve + *size, flags);
    if (!base || *size == 0)
        return base;
    struct iovec room = {(char *)base->des_segments->seg_addr.pval + reserve, *size};
    if (opal_convertor_pack(convertor, &room, &(uint32_t){1}, size) < 0) {
        release(btl, base);
        return NULL;
    }
    base->des_segments->seg_len = reserve + *size;
    return base;
}

/* ob1 ends the job on a failed send without a reason, and before our error handler has heard of the loss. */
static NOINLINE int explain_failure(const struct descriptor *descriptor)
{
    bool is_lost = btl_endpoint_status(descriptor->peer->endpoint) < 0;
    SAY(SAY_ERRORS, "a send has failed: %s", is_lost ? btl_last_error() : strerror(-descriptor->completion.status));
    return OPAL_ERR_UNREACH;
}

/* Completes a send. Open MPI's callback may free a descriptor that the BTL does not own, so we read the ownership flag
 * before calling it. */
static void sent(struct btl_completion *completion)
{
    struct descriptor *descriptor = completion->data;
    bool ours = descriptor->base.des_flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP;
    if (descriptor->base.des_cbfunc && plugin.module)
        descriptor->base.des_cbfunc(module, descriptor->peer, &descriptor->base,
                                    completion->status ? explain_failure(descriptor) : OPAL_SUCCESS);
    if (ours)
        release(module, &descriptor->base);
}

static int post(struct descriptor *descriptor, mca_btl_base_tag_t tag, unsigned flags)
{
    struct iovec piece = {descriptor->segment.seg_addr.pval, descriptor->segment.seg_len};
    if (!descriptor->fragment)
        return btl_sendv(current_context(), descriptor->peer->endpoint, tag, NULL, 0, &piece, 1, BTL_LOCAL | flags,
                         &descriptor->completion);
    return btl_fragment_send(current_context(), descriptor->peer->endpoint, tag, descriptor->fragment,
                             descriptor->segment.seg_len, BTL_LOCAL | flags, &descriptor->completion);
}

static void park(struct descriptor *descriptor, bool is_first)
{
    pthread_mutex_lock(&parking);
    if (!descriptor->peer->parked) {
        CDL_APPEND2(parkers, descriptor->peer, prev_parker, next_parker);
        parker_count++;
    }
    if (is_first)
        DL_PREPEND(descriptor->peer->parked, descriptor);
    else
        DL_APPEND(descriptor->peer->parked, descriptor);
    pthread_mutex_unlock(&parking);
}

static struct descriptor *unpark(peer_t *peer)
{
    pthread_mutex_lock(&parking);
    struct descriptor *descriptor = peer->parked;
    if (descriptor)
        DL_DELETE(peer->parked, descriptor);
    if (descriptor && !peer->parked) {
        CDL_DELETE2(parkers, peer, prev_parker, next_parker);
        parker_count--;
    }
    pthread_mutex_unlock(&parking);
    return descriptor;
}

/* A parked send that fails ends the job, as a lost peer does. */
static void post_parked(peer_t *peer)
{
    if (atomic_exchange(&peer->is_unparking, true))
        return;
    for (struct descriptor *descriptor; (descriptor = unpark(peer)); peer->parked_count--) {
        int status = post(descriptor, descriptor->tag, BTL_QUEUE);
        if (status == -ENOBUFS) {
            park(descriptor, true);
            break;
        }
        if (status < 0)
            plugin_abort(btl_last_error());
    }
    peer->is_unparking = false;
}

/* Returns a peer that has parked sends, and makes it the last in turn; or NULL. */
static peer_t *next_parker(void)
{
    pthread_mutex_lock(&parking);
    peer_t *peer = parkers;
    if (peer)
        parkers = peer->next_parker;
    pthread_mutex_unlock(&parking);
    return peer;
}

int progress_with_parked(void)
{
    int events = plugin_progress();
    peer_t *peer;
    for (unsigned left = LOAD(parker_count); left && plugin.module && (peer = next_parker()); left--)
        post_parked(peer);
    return events;
}

static int send_descriptor(mca_btl_base_module_t *btl, peer_t *peer, mca_btl_base_descriptor_t *base,
                           mca_btl_base_tag_t tag)
{
    struct descriptor *descriptor = (struct descriptor *)base;
    (void)btl;
    descriptor->peer = peer;
    descriptor->completion = (struct btl_completion){.callback = sent, .data = descriptor};
    /* ob1 sets SIGNAL on the control messages of a rendezvous, and may return to the program without waiting for them
     * to leave. One left in an open packet would stall the peer, so we first try to send it at once. */
    bool is_behind = LOAD(peer->parked_count);
    if (!is_behind && (base->des_flags & MCA_BTL_DES_FLAGS_SIGNAL) && post(descriptor, tag, BTL_NOW) == 0)
        return OPAL_SUCCESS;
    /* ob1 would keep a refused send until its next progress call, and let a later MPI_Send complete before it. The
     * receiver could match neither while the sender stays out of MPI. So we park it, and later ones behind it. */
    int status = is_behind ? -ENOBUFS : post(descriptor, tag, BTL_QUEUE);
    if (status != -ENOBUFS)
        return status == 0 ? OPAL_SUCCESS : opal_code(status);
    descriptor->tag = tag;
    peer->parked_count++;
    park(descriptor, false);
    post_parked(peer);
    return OPAL_SUCCESS;
}

static bool is_local(peer_t *peer)
{
    if (LOAD(peer->link) == LINK_UNKNOWN) {
        const char *name = btl_link_name(current_context(), peer->endpoint);
        STORE(peer->link, name && strcmp(name, "local") == 0 ? LINK_LOCAL : LINK_FABRIC);
    }
    return LOAD(peer->link) == LINK_LOCAL;
}

/* Says whether a send should go inline, and notes the send. On the local link a packet costs less than ob1's work for a
 * descriptor, so every send tries to, and sends pack only when credits run out. */
static bool claim_inline_send(peer_t *peer)
{
    if (is_local(peer))
        return true;
    unsigned round = LOAD(plugin.round), latest = LOAD(peer->sent_in);
    STORE(peer->sent_in, round);
    return latest != round;
}

/* Sends a header and a payload inline. For a few bytes, copying them into one buffer costs less than a gather list. */
static int send_joined(btl_endpoint *endpoint, unsigned tag, const struct iovec pieces[2])
{
    char joined[64];
    size_t size = pieces[0].iov_len + pieces[1].iov_len;
    if (size > sizeof joined)
        return btl_sendv(current_context(), endpoint, tag, NULL, 0, pieces, 2, BTL_NOW, NULL);
    memcpy(joined, pieces[0].iov_base, pieces[0].iov_len);
    if (pieces[1].iov_len)
        memcpy(joined + pieces[0].iov_len, pieces[1].iov_base, pieces[1].iov_len);
    return btl_send(current_context(), endpoint, tag, joined, size, BTL_NOW);
}

/* In 4.1 it is opal_convertor_need_buffers that answers for a GPU's memory too. */
static bool lies_in_place(opal_convertor_t *convertor)
{
#if OMPI_MAJOR_VERSION >= 5
    if (opal_convertor_on_device(convertor))
        return false;
#endif
    return !opal_convertor_need_buffers(convertor);
}

/* Open MPI's btl_sendi. It does not advance the convertor, because after a refusal ob1 packs the same bytes into a
 * descriptor. */
static int send_inline(mca_btl_base_module_t *btl, peer_t *peer, opal_convertor_t *convertor, void *header,
                       size_t header_size, size_t size, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                       mca_btl_base_descriptor_t **descriptor)
{
    if (claim_inline_send(peer) && !LOAD(peer->parked_count) && header_size + size <= btl->btl_max_send_size &&
        (size == 0 || lies_in_place(convertor))) {
        struct iovec pieces[] = {{header, header_size}, {NULL, size}};
        if (size)
            opal_convertor_get_current_pointer(convertor, &pieces[1].iov_base);
        if (send_joined(peer->endpoint, tag, pieces) == 0)
            return OPAL_SUCCESS;
    }
    if (descriptor)
        *descriptor = allocate(btl, peer, order, header_size + size, flags);
    return OPAL_ERR_OUT_OF_RESOURCE;
}

void send_fill(mca_btl_base_module_t *btl)
{
    module = btl;
    for (unsigned tag = 0; tag < FIRST_OWN_TAG; tag++)
        btl_set_handler(plugin.module, tag, deliver, &mca_btl_base_active_message_trigger[tag]);
    btl->btl_alloc = allocate;
    btl->btl_free = release;
    btl->btl_prepare_src = prepare;
    btl->btl_send = send_descriptor;
    btl->btl_sendi = send_inline;
}
