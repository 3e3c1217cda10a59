/* Makes Criterion work under ThreadSanitizer. */
#include <stdlib.h>

#ifdef __has_feature
#if __has_feature(thread_sanitizer) && !defined(__SANITIZE_THREAD__)
#define __SANITIZE_THREAD__ 1
#endif
#endif

#ifdef __SANITIZE_THREAD__
/* A TSan report ends the rank at once, so that it fails the test even if that rank would be killed later. */
const char *__tsan_default_options(void)
{
    return "halt_on_error=1";
}

#ifdef __x86_64__
/* Criterion maps its arenas at 0x200000000000 + (rand_r() << 24), nearly all of which TSan keeps for itself.
 * These numbers lead to the range from 0x550000000000, which it leaves to the program. */
int rand_r(unsigned *seed)
{
    return 0x350000 + (int)(++*seed % 0x1000);
}
#endif
#endif
