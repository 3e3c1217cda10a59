/* The linker redirects the suite's calls of malloc and its kin to this file; see shortage.mk. */
#include "shortage.h"
#include <pthread.h>

enum { MOST_LIVE = 1024 };

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *memory);
void *__real_pages_allocate(size_t size);
void __real_pages_free(void *pages, size_t size);

static _Thread_local bool counting;
static unsigned allocations, failing;
/* The live allocations. Their addresses are inverted, so that LeakSanitizer does not take them for references. */
static uintptr_t live[MOST_LIVE];
static size_t live_count;
/* The background thread may free what the counting one has allocated. */
static pthread_mutex_t live_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool in_round;

void shortage_begin(const struct shortage *shortage)
{
    failing = shortage->round;
    allocations = live_count = 0;
    in_round = counting = true;
}

void shortage_end(struct shortage *shortage, int status)
{
    pthread_mutex_lock(&live_mutex);
    in_round = counting = false;
    pthread_mutex_unlock(&live_mutex);
    shortage->over = allocations <= failing;
    CHECK_THAT(status == 0 || (status == -ENOMEM && !shortage->over), "failing allocation %u gave %d", failing, status);
    CHECK_THAT(live_count == 0, "failing allocation %u leaked %zu", failing, live_count);
    shortage->errors += status != 0;
    shortage->round++;
    CHECK(!shortage->over || shortage->errors > 0);
}

static bool must_fail(void)
{
    if (!counting || allocations++ != failing)
        return false;
    errno = ENOMEM;
    return true;
}

static void *remember(void *memory)
{
    if (counting && memory) {
        pthread_mutex_lock(&live_mutex);
        CHECK(live_count < MOST_LIVE);
        live[live_count++] = ~(uintptr_t)memory;
        pthread_mutex_unlock(&live_mutex);
    }
    return memory;
}

static void forget(const void *memory)
{
    if (!in_round)
        return;
    pthread_mutex_lock(&live_mutex);
    for (size_t i = 0; in_round && i < live_count; i++)
        if (live[i] == ~(uintptr_t)memory)
            live[i] = live[--live_count];
    pthread_mutex_unlock(&live_mutex);
}

void *__wrap_malloc(size_t size)
{
    return must_fail() ? NULL : remember(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : remember(__real_calloc(count, size));
}

void *__wrap_realloc(void *old, size_t size)
{
    if (must_fail())
        return NULL;
    forget(old);
    return remember(__real_realloc(old, size));
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    if (must_fail())
        return NULL;
    forget(old);
    return remember(__real_reallocarray(old, count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return must_fail() ? NULL : remember(__real_aligned_alloc(alignment, size));
}

/* The copy is not tracked as live, because libfabric frees the strings in its hints itself. */
char *__wrap_strdup(const char *text)
{
    return must_fail() ? NULL : __real_strdup(text);
}

void __wrap_free(void *memory)
{
    forget(memory);
    __real_free(memory);
}

void *__wrap_pages_allocate(size_t size)
{
    return must_fail() ? NULL : remember(__real_pages_allocate(size));
}

void __wrap_pages_free(void *pages, size_t size)
{
    forget(pages);
    __real_pages_free(pages, size);
}
