/* Address vectors: tables of names, whose free slots are used again. */
#include "shim.h"

const struct name *vector_name(const struct vector *vector, fi_addr_t address)
{
    DEMAND(address < vector->count && vector->slots[address].used, "address %llu is not in the address vector",
           (unsigned long long)address);
    return &vector->slots[address].name;
}

bool vector_holds(const struct vector *vector, const struct name *name)
{
    for (size_t i = 0; i < vector->count; i++)
        if (vector->slots[i].used && memcmp(&vector->slots[i].name, name, sizeof *name) == 0)
            return true;
    return false;
}

static fi_addr_t free_slot(struct vector *vector)
{
    for (size_t i = 0; i < vector->count; i++)
        if (!vector->slots[i].used)
            return i;
    vector->slots = reallocarray(vector->slots, vector->count + 1, sizeof *vector->slots);
    DEMAND(vector->slots, "out of memory");
    return vector->count++;
}

static int vector_insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *addresses, uint64_t flags,
                         void *context)
{
    (void)flags, (void)context;
    struct vector *vector = (struct vector *)fid;
    LOCKED;
    if (setup_fails("fi_av_insert"))
        return -FI_EIO;
    DEMAND(!settings.profile->unlocked_tables || !vector->domain->threads || vector->users <= 1,
           "an address was inserted while another thread's endpoint may read the vector");
    size_t size = settings.profile->fabric ? settings.profile->name_size : vector->domain->real_info->src_addrlen;
    for (size_t i = 0; i < count; i++) {
        addresses[i] = free_slot(vector);
        struct slot *slot = &vector->slots[addresses[i]];
        *slot = (struct slot){.used = true};
        memcpy(&slot->name, (const char *)names + i * size, size);
    }
    return (int)count;
}

static int vector_remove(struct fid_av *fid, fi_addr_t *addresses, size_t count, uint64_t flags)
{
    (void)flags;
    struct vector *vector = (struct vector *)fid;
    LOCKED;
    for (size_t i = 0; i < count; i++) {
        vector_name(vector, addresses[i]);
        vector->slots[addresses[i]].used = false;
    }
    return 0;
}

static int vector_close(struct fid *fid)
{
    struct vector *vector = (struct vector *)fid;
    LOCKED;
    DEMAND(!vector->users, "an address vector was closed before its endpoints");
    vector->domain->vectors--;
    free(vector->slots);
    object_free(vector);
    return 0;
}

int vector_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **result, void *context)
{
    static struct fi_ops base_ops = {.size = sizeof base_ops, .close = vector_close};
    static struct fi_ops_av ops = {.size = sizeof ops, .insert = vector_insert, .remove = vector_remove};
    (void)attr;
    LOCKED;
    if (setup_fails("fi_av_open"))
        return -FI_EIO;
    struct vector *vector = object_new(sizeof *vector, FI_CLASS_AV, &base_ops, context);
    vector->fid.ops = &ops;
    vector->domain = (struct domain *)fid;
    vector->domain->vectors++;
    *result = &vector->fid;
    return 0;
}
