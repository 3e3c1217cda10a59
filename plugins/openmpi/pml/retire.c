/* Keeps a freed communicator's id taken until no message can come under it.
 *
 * A message that nobody receives may still be on its way, or not even sent, when its receiver frees the communicator.
 * It would match on the next one with that id. So a rank that has freed a communicator drops whatever comes under its
 * id, and the members add up, along a binary tree, how many more messages they have sent than taken. Once all have
 * freed it and the sum is zero, the root lets them release the id. In a correct program that takes one small active
 * message up and one down each edge, and nobody waits for them. */
#include "../peers.h"
#include "parts.h"

#include <time.h>
#include <uthash.h>
#include <utlist.h>

enum { PARENT, FIRST_CHILD, NEIGHBOURS = FIRST_CHILD + 2 };

struct note {
    enum {
        NOTE_FREED,   /* to the parent: the sender's whole subtree has freed the communicator */
        NOTE_DROPPED, /* to the parent: the subtree has dropped messages since then */
        NOTE_RELEASE, /* to any neighbour: the id may be used again */
        NOTE_CONTACT, /* to a child: it only opens a connection, on which the child's exit will show */
    } kind;
    uint32_t id;
    size_t unreceived; /* what to add to the sum, modulo the type's range */
};

struct retirement {
    uint32_t id;
    btl_endpoint *neighbours[NEIGHBOURS]; /* NULL where the tree has none */
    unsigned holders;                     /* this rank and its children's subtrees, while each has not freed it */
    size_t unreceived;                    /* the part of the sum that the parent has not been told */
    bool is_freed, has_reported, is_released;
    bool is_tended; /* `tend` is using it without the mutex, so a note on another thread must not free it */
    UT_hash_handle hh;
    struct retirement *prev, *next; /* in the ring `freed` */
};

/* The notes that one step has decided on. They are sent once the mutex is free. */
struct outbox {
    struct note note;
    btl_endpoint *to[NEIGHBOURS];
};

/* It guards the table, the list and the records. No call into the library is made under it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct retirement *by_id, *freed;

/* Open MPI gives out the ids whose places in its table are empty. Some of its code releases whatever it finds in the
 * place of a communicator that it has just freed, so the placeholder gets more references than that can use up. */
static void occupy(uint32_t id)
{
    static ompi_communicator_t placeholder = {.super.s_base = OPAL_OBJ_STATIC_INIT(ompi_communicator_t),
                                              .c_flags = OMPI_COMM_ISFREED};
    placeholder.super.s_base.obj_reference_count = INT32_MAX;
    opal_pointer_array_set_item(&ompi_mpi_communicators, (int)id, &placeholder);
}

/* Receives into no room what has come under an id, which also ends large and synchronous sends. Returns the count. */
static size_t drop_messages(uint32_t id)
{
    static struct btl_completion dropped;
    btl_tag_message *message;
    size_t count = 0;
    for (; btl_tag_probe(plugin.tagged, NULL, (uint64_t)id << 32, ~(uint64_t)UINT32_MAX, NULL, &message) == 1; count++)
        btl_tag_receive_claimed(message, NULL, 0, 0, &dropped);
    return count;
}

/* A neighbour may have left already, so a failure is no error. */
static void send_notes(const struct outbox *outbox)
{
    for (int i = 0; i < NEIGHBOURS; i++)
        if (outbox->to[i] &&
            btl_send(plugin.tagged, outbox->to[i], TAG_RETIREMENT, &outbox->note, sizeof outbox->note, BTL_QUEUE) < 0)
            SAY(SAY_CHOICES, "%s", btl_last_error());
}

static struct outbox release(struct retirement *record, const btl_endpoint *informant)
{
    struct outbox outbox = {.note = {.kind = NOTE_RELEASE, .id = record->id}};
    for (int i = 0; i < NEIGHBOURS && !record->is_released; i++)
        outbox.to[i] = record->neighbours[i] == informant ? NULL : record->neighbours[i];
    record->is_released = true;
    if (!record->is_freed || record->is_tended)
        return outbox;
    HASH_DEL(by_id, record);
    CDL_DELETE(freed, record);
    plugin.ids_held--;
    opal_pointer_array_set_item(&ompi_mpi_communicators, (int)record->id, NULL);
    free(record);
    return outbox;
}

/* Acts on a change to a record, which may be gone afterwards. */
static struct outbox settle(struct retirement *record)
{
    btl_endpoint *parent = record->neighbours[PARENT];
    if (record->is_released || (!parent && !record->holders && !record->unreceived))
        return release(record, NULL);
    if (!parent || record->holders || (record->has_reported && !record->unreceived))
        return (struct outbox){0};
    struct note note = {record->has_reported ? NOTE_DROPPED : NOTE_FREED, record->id, record->unreceived};
    record->has_reported = true;
    record->unreceived = 0;
    return (struct outbox){note, {parent}};
}

static bool is_neighbour(const struct retirement *record, const btl_endpoint *endpoint)
{
    for (int i = 0; i < NEIGHBOURS; i++)
        if (record->neighbours[i] == endpoint)
            return true;
    return false;
}

/* A neighbour that has left may have ended a record early, so a late note can find none, or a later communicator's. */
static void on_note(const struct btl_message *message, void *data)
{
    struct note note;
    struct retirement *record;
    struct outbox outbox = {0};
    (void)data;
    if (message->size != sizeof note || plugin_is_ending())
        return;
    memcpy(&note, message->data, sizeof note);
    pthread_mutex_lock(&mutex);
    HASH_FIND(hh, by_id, &note.id, sizeof note.id, record);
    if (record && note.kind != NOTE_CONTACT && is_neighbour(record, message->source)) {
        record->holders -= note.kind == NOTE_FREED;
        record->unreceived += note.unreceived;
        outbox = note.kind == NOTE_RELEASE ? release(record, message->source) : settle(record);
    }
    pthread_mutex_unlock(&mutex);
    send_notes(&outbox);
}

/* A process of another job may exit once it has disconnected, and the sum can then never be completed. */
static btl_endpoint *lost_neighbour(const struct retirement *record)
{
    for (int i = 0; i < NEIGHBOURS; i++)
        if (record->neighbours[i] && btl_endpoint_status(record->neighbours[i]) < 0)
            return record->neighbours[i];
    return NULL;
}

static struct retirement *next_in_turn(void)
{
    pthread_mutex_lock(&mutex);
    struct retirement *record = freed;
    if (record) {
        record->is_tended = true;
        freed = record->next;
    }
    pthread_mutex_unlock(&mutex);
    return record;
}

/* Looks for latecomers under one freed id. The search passes every unmatched message, so it is made only once in a
 * tick of the coarse clock. */
static void tend(void)
{
    static long tended_at;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    struct retirement *record = now.tv_nsec == tended_at || plugin_is_ending() ? NULL : next_in_turn();
    tended_at = now.tv_nsec;
    if (!record)
        return;
    btl_endpoint *lost = lost_neighbour(record);
    size_t dropped = drop_messages(record->id);
    pthread_mutex_lock(&mutex);
    record->is_tended = false;
    record->unreceived -= dropped;
    struct outbox outbox = lost ? release(record, lost) : settle(record);
    pthread_mutex_unlock(&mutex);
    send_notes(&outbox);
}

static opal_process_name_t name_in(ompi_group_t *group, int rank)
{
    return ompi_group_peer_lookup(group, rank)->super.proc_name;
}

/* The tree numbers an intercommunicator's ranks through both groups, from the one whose leader has the lower name. */
static void find_neighbours(ompi_communicator_t *comm, struct retirement *record)
{
    ompi_group_t *local = comm->c_local_group, *remote = comm->c_remote_group;
    bool is_second = OMPI_COMM_IS_INTER(comm) && proc_of(name_in(remote, 0)) < proc_of(name_in(local, 0));
    ompi_group_t *first = is_second ? remote : local, *second = is_second ? local : remote;
    int split = ompi_group_size(first), members = split + (OMPI_COMM_IS_INTER(comm) ? ompi_group_size(second) : 0);
    int own = ompi_comm_rank(comm) + (is_second ? split : 0);
    const int places[NEIGHBOURS] = {own ? (own - 1) / 2 : members, 2 * own + 1, 2 * own + 2};
    for (int i = 0; i < NEIGHBOURS; i++) {
        if (places[i] >= members)
            continue;
        record->neighbours[i] =
            peer_reach(places[i] < split ? name_in(first, places[i]) : name_in(second, places[i] - split), SAY_CHOICES);
        record->holders += i != PARENT;
        record->is_released |= !record->neighbours[i];
    }
}

struct retirement *retire_prepare(ompi_communicator_t *comm, uint32_t id)
{
    struct retirement *record = calloc(1, sizeof *record);
    if (!record)
        return NULL;
    record->id = id;
    record->holders = 1;
    find_neighbours(comm, record);
    pthread_mutex_lock(&mutex);
    HASH_ADD(hh, by_id, id, sizeof id, record);
    pthread_mutex_unlock(&mutex);
    return record;
}

void retire_begin(ompi_communicator_t *comm, struct retirement *record, size_t unreceived)
{
    if (plugin_is_ending())
        return;
    if (OMPI_COMM_IS_DYNAMIC(comm))
        send_notes(&(struct outbox){{.kind = NOTE_CONTACT},
                                    {NULL, record->neighbours[FIRST_CHILD], record->neighbours[FIRST_CHILD + 1]}});
    unreceived -= drop_messages(record->id);
    /* Open MPI's destructor, which is our caller, empties the id's place unless the communicator has none. */
#if OMPI_MAJOR_VERSION >= 5
    comm->c_index = (uint32_t)MPI_UNDEFINED;
#else
    comm->c_contextid = (uint32_t)MPI_UNDEFINED;
#endif
    pthread_mutex_lock(&mutex);
    occupy(record->id);
    CDL_APPEND(freed, record);
    plugin.ids_held++;
    record->is_freed = true;
    record->holders--;
    record->unreceived += unreceived;
    struct outbox outbox = settle(record);
    pthread_mutex_unlock(&mutex);
    send_notes(&outbox);
}

void retirements_open(void)
{
    btl_set_handler(plugin.module, TAG_RETIREMENT, on_note, NULL);
    plugin.now_and_then = tend;
}

void retirements_close(void)
{
    struct retirement *record = by_id;
    plugin.now_and_then = NULL;
    HASH_CLEAR(hh, by_id);
    freed = NULL;
    while (record) {
        struct retirement *following = record->hh.next;
        free(record);
        record = following;
    }
}
