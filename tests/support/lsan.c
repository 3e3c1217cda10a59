/* What LeakSanitizer passes over. */
#include "link.h"

/* libfabric's TCP providers leak with each endpoint or connection, and Debian's build has no names to tell those
 * leaks by. One of our own libfabric objects left open would be hidden too, so the other links hide nothing. */
const char *__lsan_default_suppressions(void)
{
    return link_is("shm") || link_is("sockets") ? "" : "leak:libfabric.so\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
