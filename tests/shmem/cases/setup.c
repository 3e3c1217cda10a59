#include "cases.h"

CASE(setup, names_the_version_and_the_vendor)
{
    char name[SHMEM_MAX_NAME_LEN];
    int major, minor;
    shmem_info_get_version(&major, &minor);
    shmem_info_get_name(name);
    EXPECT(major == 1 && minor == 5 && SHMEM_MAJOR_VERSION == 1 && SHMEM_MINOR_VERSION == 5);
    EXPECT(strcmp(name, SHMEM_VENDOR_STRING) == 0);
}

CASE(setup, has_thread_levels_in_order)
{
    int level = -1;
    shmem_query_thread(&level);
    EXPECT(level >= SHMEM_THREAD_SINGLE && level <= SHMEM_THREAD_MULTIPLE);
    EXPECT(SHMEM_THREAD_SINGLE < SHMEM_THREAD_FUNNELED && SHMEM_THREAD_FUNNELED < SHMEM_THREAD_SERIALIZED);
    EXPECT(SHMEM_THREAD_SERIALIZED < SHMEM_THREAD_MULTIPLE);
}
