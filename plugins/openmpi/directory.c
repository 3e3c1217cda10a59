/* Addresses in Open MPI's modex, and in the launcher's name service.
 *
 * A key that enters the modex late is seen only on its own host, since other hosts keep what they fetched earlier. That
 * does for our own job, which has one host if its addresses change. Other jobs use the name service, which Slurm lacks,
 * but which any launcher has that can spawn or connect. */
#include "directory.h"

#include <uthash.h>

#if OMPI_MAJOR_VERSION >= 5
#include <opal/mca/pmix/pmix-internal.h>
#define EVERYWHERE PMIX_GLOBAL
typedef size_t modex_size;
#else
#include <opal/mca/pmix/pmix.h>
#define EVERYWHERE OPAL_PMIX_GLOBAL
typedef int32_t modex_size;
#endif

struct key_text {
    char text[64];
};

static struct key_text key_of(enum listing listing, opal_process_name_t name, struct btl_address first)
{
    struct key_text key = {"btlofi.address"};
    unsigned digest;
    if (listing == LISTING_FIRST)
        return key;
    HASH_VALUE(first.bytes, first.size, digest);
    snprintf(key.text, sizeof key.text, "btlofi.address.%x.%x.%x", name.jobid, name.vpid, digest);
    return key;
}

static struct btl_address copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size);
    return (struct btl_address){copy ? memcpy(copy, bytes, size) : NULL, size};
}

#if OMPI_MAJOR_VERSION >= 5
static bool commit(void)
{
    return PMIx_Commit() == PMIX_SUCCESS;
}

static bool publish(char *key, struct btl_address address)
{
    pmix_info_t entry = {.value = {PMIX_BYTE_OBJECT, .data.bo = {(char *)address.bytes, address.size}}};
    snprintf(entry.key, sizeof entry.key, "%s", key);
    return PMIx_Publish(&entry, 1) == PMIX_SUCCESS;
}

static struct btl_address look_up(char *key)
{
    pmix_pdata_t entry = {0};
    struct btl_address address = {0};
    snprintf(entry.key, sizeof entry.key, "%s", key);
    if (PMIx_Lookup(&entry, 1, NULL, 0) == PMIX_SUCCESS && entry.value.type == PMIX_BYTE_OBJECT)
        address = copy_of(entry.value.data.bo.bytes, entry.value.data.bo.size);
    PMIX_PDATA_DESTRUCT(&entry);
    return address;
}
#else
static bool commit(void)
{
    return opal_pmix.commit() == OPAL_SUCCESS;
}

static bool publish(char *key, struct btl_address address)
{
    opal_list_t entries;
    opal_value_t *entry = opal_pmix.publish ? OBJ_NEW(opal_value_t) : NULL;
    if (!entry)
        return false;
    entry->key = strdup(key);
    entry->type = OPAL_BYTE_OBJECT;
    entry->data.bo = (opal_byte_object_t){(int32_t)address.size, (void *)copy_of(address.bytes, address.size).bytes};
    OBJ_CONSTRUCT(&entries, opal_list_t);
    opal_list_append(&entries, &entry->super);
    bool is_taken = entry->key && entry->data.bo.bytes && opal_pmix.publish(&entries) == OPAL_SUCCESS;
    OPAL_LIST_DESTRUCT(&entries);
    return is_taken;
}

static struct btl_address look_up(char *key)
{
    opal_list_t entries;
    struct btl_address address = {0};
    opal_pmix_pdata_t *entry = opal_pmix.lookup ? OBJ_NEW(opal_pmix_pdata_t) : NULL;
    if (!entry)
        return address;
    entry->value.key = strdup(key);
    OBJ_CONSTRUCT(&entries, opal_list_t);
    opal_list_append(&entries, &entry->super);
    if (entry->value.key && opal_pmix.lookup(&entries, NULL) == OPAL_SUCCESS && entry->value.type == OPAL_BYTE_OBJECT)
        address = copy_of(entry->value.data.bo.bytes, (size_t)entry->value.data.bo.size);
    OPAL_LIST_DESTRUCT(&entries);
    return address;
}
#endif

bool directory_enter(enum listing listing, struct btl_address first, struct btl_address address)
{
    struct key_text key = key_of(listing, OPAL_PROC_MY_NAME, first);
    int code;
    if (listing == LISTING_OTHER_JOBS)
        return publish(key.text, address);
    OPAL_MODEX_SEND_STRING(code, EVERYWHERE, key.text, (void *)address.bytes, (modex_size)address.size);
    /* Open MPI commits the first address with the rest of the modex. */
    return code == OPAL_SUCCESS && (listing == LISTING_FIRST || commit());
}

struct btl_address directory_find(enum listing listing, opal_process_name_t name, struct btl_address first)
{
    struct key_text key = key_of(listing, name, first);
    void *bytes = NULL;
    modex_size size = 0;
    int code;
    if (listing == LISTING_OTHER_JOBS)
        return look_up(key.text);
    OPAL_MODEX_RECV_STRING(code, key.text, &name, (uint8_t **)&bytes, &size);
    return (struct btl_address){code == OPAL_SUCCESS ? bytes : NULL, (size_t)size};
}
