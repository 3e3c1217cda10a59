#include "base/sized.h"
#include "base/error.h"

int sized_write(void *theirs, const void *ours, size_t our_size)
{
    size_t size = *(size_t *)theirs;
    if (size <= sizeof size)
        return fail(-EINVAL, "the struct's size field is %zu; set it to the struct's sizeof", size);
    memset(theirs, 0, size);
    memcpy(theirs, ours, min_u64(size, our_size));
    *(size_t *)theirs = size;
    return 0;
}

int sized_read(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size)
        return fail(-EINVAL, "the options' size field is %zu; set it to the struct's sizeof", size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return fail(-EINVAL, "the options set a field that this release does not know; use a newer libbtlofi");
    memcpy(ours, theirs, min_u64(size, our_size));
    return 0;
}
