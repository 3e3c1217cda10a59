/* Uses the cache under an allocator that gives cached pages back inside each malloc and free, while it holds its lock.
 * A monitor that allocated, or that needed a lock which is held around an allocation, would hang here.
 * usage: allocator cache_monitor=on|cache_monitor=off */
#include <btl/btl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SIZE = 1 << 16, ROUNDS = 200, RANGES = 8 };

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *memory);

static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(char *) spare;
static bool reports;
static btl_module *module;

static void trim(void)
{
    pthread_mutex_lock(&heap_lock);
    char *pages = spare;
    if (pages && reports)
        btl_memory_released(pages, SIZE);
    if (pages)
        madvise(pages, SIZE, MADV_DONTNEED);
    pthread_mutex_unlock(&heap_lock);
}

void *malloc(size_t size)
{
    trim();
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    trim();
    return __libc_calloc(nmemb, size);
}

void free(void *ptr)
{
    trim();
    __libc_free(ptr);
}

static void must(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        exit(EXIT_FAILURE);
    }
}

static void use(char *pages)
{
    btl_region *region;
    must(btl_register(module, pages, SIZE, BTL_READ, &region));
    must(btl_deregister(region));
}

static void *churn(void *memory)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        use(memory);
        use((char *)memory + (1 + round % RANGES) * SIZE);
    }
    return NULL;
}

int main(int count, char **words)
{
    char *memory = mmap(NULL, (1 + RANGES) * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count != 2 || memory == MAP_FAILED)
        return EXIT_FAILURE;
    reports = strcmp(words[1], "cache_monitor=off") == 0;
    const char *params[] = {"cache=on", "cache_entries=4", words[1], NULL};
    must(btl_open(&(struct btl_options){.size = sizeof(struct btl_options), .params = params}, &module));

    spare = memory;
    pthread_t thread;
    if (pthread_create(&thread, NULL, churn, memory) != 0)
        return EXIT_FAILURE;
    churn(memory);
    pthread_join(thread, NULL);

    struct btl_counters counters = {.size = sizeof counters};
    must(btl_get_counters(module, &counters));
    must(btl_close(module));
    printf("%llu invalidations\n", (unsigned long long)counters.cache_invalidations);
    return counters.cache_invalidations > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
