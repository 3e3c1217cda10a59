/* Registrations, and the checks of descriptors and keys against them. */
#include "shim.h"
#include <sys/mman.h>
#include <unistd.h>

static bool demands(int mode)
{
    return settings.profile->mr_mode & mode;
}

static bool covers(const struct region *region, uint64_t offset, size_t size)
{
    return offset <= region->size && size <= region->size - offset;
}

static struct region *find_key(struct domain *domain, uint64_t key)
{
    struct region *region;
    HASH_FIND(by_key, domain->by_key, &key, sizeof key, region);
    return region;
}

struct region *region_for_buffer(struct endpoint *endpoint, const void *buffer, size_t size, void *descriptor,
                                 uint64_t access)
{
    if (!descriptor) {
        DEMAND(!demands(FI_MR_LOCAL) || size == 0, "a local buffer has no descriptor");
        return NULL;
    }
    struct region *region;
    HASH_FIND(by_descriptor, endpoint->domain->by_descriptor, &descriptor, sizeof descriptor, region);
    DEMAND(region, "a descriptor is closed or was never given out");
    DEMAND(covers(region, (uintptr_t)buffer - (uintptr_t)region->base, size), "a buffer lies outside its descriptor");
    DEMAND(region->access & access, "a descriptor lacks the local access that it is used for");
    DEMAND(!demands(FI_MR_ENDPOINT) || (region->enabled && region->endpoint == endpoint),
           "a descriptor is not enabled on the endpoint that uses it");
    /* A region that is bound to an endpoint must close before that endpoint, and so possibly before its operations end.
     * The operation therefore keeps no hold on it. */
    return region->endpoint ? NULL : region;
}

char *region_resolve(struct endpoint *endpoint, const struct header *request, uint64_t access)
{
    struct region *region = find_key(endpoint->domain, request->key);
    if (!region || !region->enabled || (access & ~region->access) || (region->endpoint && region->endpoint != endpoint))
        return NULL;
    uint64_t offset = request->address - (demands(FI_MR_VIRT_ADDR) ? (uintptr_t)region->base : 0);
    return covers(region, offset, request->size) ? region->base + offset : NULL;
}

static int region_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
    (void)flags;
    struct region *region = (struct region *)fid;
    LOCKED;
    DEMAND(demands(FI_MR_ENDPOINT), "fi_mr_bind without FI_MR_ENDPOINT");
    DEMAND(other->fclass == FI_CLASS_EP && !region->endpoint, "a registration binds to exactly one endpoint");
    if (setup_fails("fi_mr_bind"))
        return -FI_EIO;
    region->endpoint = (struct endpoint *)other;
    region->endpoint->regions++;
    return 0;
}

static void enable(struct region *region)
{
    region->enabled = true;
    region->fid.key = region->key;
}

static int region_control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    struct region *region = (struct region *)fid;
    LOCKED;
    if (command != FI_ENABLE)
        return -FI_ENOSYS;
    DEMAND(region->endpoint && region->endpoint->enabled, "fi_mr_enable before binding to an enabled endpoint");
    if (setup_fails("fi_mr_enable"))
        return -FI_EIO;
    enable(region);
    return 0;
}

static int region_close(struct fid *fid)
{
    struct region *region = (struct region *)fid;
    LOCKED;
    DEMAND(!region->users, "a registration was closed while an operation uses it");
    for (struct endpoint *endpoint = region->domain->endpoints; endpoint; endpoint = endpoint->next)
        target_land(endpoint, UINT64_MAX, NULL);
    if (region->endpoint)
        region->endpoint->regions--;
    HASH_DELETE(by_key, region->domain->by_key, region);
    HASH_DELETE(by_descriptor, region->domain->by_descriptor, region);
    object_free(region);
    return 0;
}

/* Fails where pinning would, but touches only the first and the last page. */
static bool can_pin(const void *buffer, size_t size, uint64_t access)
{
    uintptr_t page = (uintptr_t)getpagesize();
    char *first = (char *)((uintptr_t)buffer & -page), *last = (char *)(((uintptr_t)buffer + size - 1) & -page);
    int advice = access & (FI_RECV | FI_READ | FI_REMOTE_WRITE) ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    if (msync(first, (size_t)(last - first) + page, MS_ASYNC) != 0)
        return false;
    bool advice_known = madvise(first, 0, advice) == 0;
    return !advice_known || (madvise(first, page, advice) == 0 && madvise(last, page, advice) == 0);
}

static int region_open(struct fid *fid, const void *buffer, size_t size, uint64_t access, uint64_t offset, uint64_t key,
                       uint64_t flags, struct fid_mr **result, void *context)
{
    static struct fi_ops ops = {
        .size = sizeof ops, .close = region_close, .bind = region_bind, .control = region_control};
    static uint32_t serial;
    struct domain *domain = (struct domain *)fid;
    LOCKED;
    DEMAND(offset == 0 && flags == 0, "fi_mr_reg with an offset or flags");
    bool is_wide = settings.profile->key_size == sizeof(uint64_t);
    serial++;
    if (demands(FI_MR_PROV_KEY))
        key = is_wide ? UINT64_C(1) << 63 | serial : (uint32_t)(serial * 2654435761U);
    DEMAND(is_wide || key <= UINT32_MAX, "a requested key is wider than 32 bits");
    DEMAND(!settings.profile->unlocked_tables || !domain->threads || !domain->endpoints || !domain->endpoints->next,
           "a key was added while another thread's endpoint may look for one");
    if (setup_fails("fi_mr_reg"))
        return -FI_EIO;
    if (size == 0)
        return -FI_EINVAL;
    if (find_key(domain, key))
        return -FI_ENOKEY;
    if (HASH_CNT(by_key, domain->by_key) >= settings.max_regions)
        return -FI_ENOMEM;
    if (demands(FI_MR_ALLOCATED) && !can_pin(buffer, size, access))
        return -FI_EFAULT;

    struct region *region = object_new(sizeof *region, FI_CLASS_MR, &ops, context);
    region->fid.mem_desc = (void *)(uintptr_t)serial; /* never reused, so that a stale descriptor is recognised */
    region->fid.key = FI_KEY_NOTAVAIL;
    region->domain = domain;
    region->base = (char *)buffer;
    region->size = size;
    region->access = access;
    region->key = key;
    if (!demands(FI_MR_ENDPOINT))
        enable(region);
    HASH_ADD(by_key, domain->by_key, key, sizeof key, region);
    HASH_ADD(by_descriptor, domain->by_descriptor, fid.mem_desc, sizeof(void *), region);
    *result = &region->fid;
    return 0;
}

struct fi_ops_mr region_ops = {.size = sizeof region_ops, .reg = region_open};
