#include "scene.h"

enum { CREDITS = 4 };

/* Each buffer is an object of its own, so that ASan sees an access past either end. */
static _Alignas(8) char writable[256], accumulated[256], payload[PAYLOAD_SIZE], buffer[PAYLOAD_SIZE];
static const _Alignas(8) char read_only[64] = "a write here is a fault";
static uint64_t got, fetched;
static char earlier[5], later[3];

static void reply(const struct btl_message *message, void *data)
{
    (void)data;
    if (message->payload) {
        btl_fetch(message->payload, buffer, min_u64(message->size, sizeof buffer), NULL);
        return;
    }
    memcpy(buffer, message->data, message->size);
    if (message->can_reply)
        btl_reply(message, REPLYING_TAG, message->header, message->header_size, message->data, message->size, 0);
    btl_progress(message->context);
}

/* It touches every byte that a routine may. */
static int touch_all(void *place, const struct btl_call *call, void *data)
{
    (void)data;
    memset(place, 0, call->size);
    if (call->answer_size)
        memset(call->answer, 1, call->answer_size);
    return memchr(call->request, 0xff, call->request_size) ? -EDOM : 0;
}

static int gather_with_peer(const void *mine, void *all, size_t size, void *data)
{
    (void)data;
    char *theirs = memcpy(mempcpy(all, mine, size), mine, size);
    if (size >= sizeof(struct address)) {
        union address_bytes peer = {0};
        memcpy(&peer, mine, min_u64(size, sizeof peer));
        peer = peer_address(&peer.head, PEER_PROC);
        memcpy(theirs, &peer, peer.head.size);
    }
    return 0;
}

static btl_module *join(struct scene *scene)
{
    const char *params[] = {"local=off",       "credits=4",       "backlog=2",        "strangers=2",         "spin=0",
                            "close_timeout=0", "job_timeout=1ms", "max_message=256k", "progress_thread=off", NULL};
    struct btl_options options = {.size = sizeof options, .flags = BTL_OPEN_ONE_THREAD, .params = params};
    struct btl_job_info info = {.size = sizeof info};
    EXPECT(
        btl_job_join(&(struct btl_job_options){sizeof(struct btl_job_options), &options, gather_with_peer, .ranks = 2},
                     &scene->job) == 0);
    EXPECT(btl_job_describe(scene->job, &info) == 0 && btl_job_endpoint(scene->job, PEER_PROC, &scene->peer) == 0);
    scene->worker = &info.context->worker;
    return info.module;
}

static void open_regions(struct scene *scene, btl_module *module)
{
    btl_region *region;
    module->shared.registry.ids = (struct random_source){0}; /* so that ids are the same in every run */
    EXPECT(btl_register(module, (void *)read_only, sizeof read_only, BTL_READ, &region) == 0);
    EXPECT(btl_register(module, accumulated, sizeof accumulated, BTL_ACCUMULATE | BTL_ATOMIC, &region) == 0);
    scene->accumulated = region->key;
    EXPECT(btl_register(module, writable, sizeof writable, BTL_READ | BTL_WRITE | BTL_ATOMIC, &region) == 0);
    scene->ours = scene->theirs = region->key;
    scene->theirs.size = PAYLOAD_SIZE;
    scene->theirs.access |= BTL_ACCUMULATE;
    scene->theirs.means |= MEANS_CROSS_MEMORY;
    scene->theirs.grant.generation = 0;
    scene->theirs.seal = key_seal(&scene->theirs, scene->peer->owner);
}

static struct channel *open_channel(struct scene *scene)
{
    struct channel *channel;
    EXPECT(channel_home(scene->worker, scene->peer, &channel) == 0);
    struct {
        struct packet_header header;
        struct greeting greeting;
    } welcome = {.header = {.token = scene->worker->token,
                            .channel = channel->id,
                            .version = WIRE_VERSION,
                            .form = PACKET_WELCOME,
                            .flow.limit = {CREDITS, CREDITS, CREDITS, CREDITS}},
                 .greeting = {.way = channel_primary(channel)->way, .serial = connection_of(channel)->hellos}};
    worker_deliver(scene->worker, &welcome, sizeof welcome);
    EXPECT(channel_is_open(channel));
    scene->channel = channel->id;
    return channel;
}

static void post_operations(struct scene *scene, const struct channel *channel)
{
    btl_context *context = context_of(scene->worker);
    struct btl_completion *completion = &scene->completion;
    const struct key *key = &scene->theirs;
    EXPECT(btl_job_send(scene->job, PEER_PROC, "ping", 4) == 0);
    EXPECT(btl_send_any(context, scene->peer, 0, NULL, 0, payload, 8, 0, completion) == 0);
    EXPECT(btl_get(context, scene->peer, &got, sizeof got, key->base, key, 0, completion) == 0);
    EXPECT(btl_atomic(context, scene->peer, BTL_ADD, BTL_UINT64, &got, &fetched, key->base, key, 0, completion) == 0);
    EXPECT(btl_send_any(context, scene->peer, 0, NULL, 0, payload, sizeof payload, 0, completion) == 0);
    const struct btl_update reads[] = {{NULL, earlier, key->base, sizeof earlier},
                                       {NULL, later, key->base, sizeof later}};
    EXPECT(btl_accumulatev(context, scene->peer, BTL_ADD, BTL_UINT8, reads, COUNT_OF(reads), key, 0, completion) == 0);
    EXPECT(btl_flush_start(context, scene->peer, completion) == 0);
    EXPECT(btl_progress(context) >= 0 && operations_of(channel)->count == PENDINGS);
    const struct operation *operation = operations_of(channel)->all;
    for (size_t i = 0; i < PENDINGS; i++, operation = operation->next)
        scene->operations[i] = operation->id;
}

static void offer(struct channel *channel, uint64_t id, uint64_t tag)
{
    struct {
        struct record record;
        struct offer offer;
        uint64_t tag;
    } bytes = {{RECORD_OFFER, SPACE_PROGRAM, 0, sizeof bytes.offer, sizeof tag}, {id, .size = PAYLOAD_SIZE}, tag};
    EXPECT(read_tagged_offer(channel, LANE_OPERATION, (char *)&bytes, (char *)(&bytes + 1)) != NULL);
}

/* A copied send, one that waits, a receive that awaits a payload, and receives of each kind for tag 0. */
static void post_tagged(struct scene *scene, struct channel *channel)
{
    static char room[8], first[3], second[64];
    const struct iovec pieces[] = {{first, sizeof first}, {second, sizeof second}};
    btl_context *context = context_of(scene->worker);
    struct btl_completion *completion = &scene->completion;
    EXPECT(btl_tag_send(context, scene->peer, 0, "ping", 4, BTL_TAG_AT_ONCE, completion) == 1);
    EXPECT(btl_tag_send(context, scene->peer, 0, "ping", 4, BTL_TAG_SYNC, completion) == 0);
    EXPECT(btl_tag_receive(context, scene->peer, 0, 0, room, sizeof room, NULL, 0, completion) == 0);
    offer(channel, MATCHED_OFFER, 0);
    offer(channel, UNMATCHED_OFFER, 3);
    EXPECT(btl_tag_receivev(context, NULL, 0, 1, pieces, COUNT_OF(pieces), NULL, 0, completion) == 0);
    EXPECT(btl_tag_receive(context, scene->peer, 0, BTL_TAG_EXACT, room, sizeof room, NULL, 0, completion) == 0);
}

static void ignore_result(struct tag_receive *receive, int status)
{
    (void)receive, (void)status;
}

void scene_open(struct scene *scene)
{
    *scene = (struct scene){0};
    btl_module *module = join(scene);
    EXPECT(btl_set_handler(module, REPLYING_TAG, reply, NULL) == 0);
    EXPECT(btl_set_announce_handler(module, ANNOUNCING_TAG, reply, NULL) == 0);
    EXPECT(btl_set_routine(module, 0, touch_all, NULL) == 0);
    open_regions(scene, module);
    struct channel *channel = open_channel(scene);
    post_operations(scene, channel);
    post_tagged(scene, channel);
    tag_receive(scene->job->matcher, &scene->posted_receive,
                &(struct tag_match){
                    job_pattern(scene->peer, PROGRAM_TAG), {buffer, .size = sizeof buffer}, .done = ignore_result});
}

void scene_close(struct scene *scene)
{
    /* Fail every channel first, so that nothing below waits for a peer. */
    struct channel *channel;
    IDS_FOREACH(&scene->worker->channels.by_index, channel)
        channel_fail(channel, fail(-ECONNRESET, "the input is over"));
    endpoint_fail(scene->peer, -ECONNRESET);
    while (btl_job_receive(scene->job, &(int){BTL_ANY_RANK}, buffer, &(size_t){sizeof buffer}, 0) == 0)
        continue;
    while (btl_tag_receive(context_of(scene->worker), NULL, 0, 0, buffer, sizeof buffer, NULL, BTL_TAG_AT_ONCE,
                           &scene->completion) == 1)
        continue;
    btl_job_leave(scene->job);
    EXPECT(scene->completion.pending == 0);
}
