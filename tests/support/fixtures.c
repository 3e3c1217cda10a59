#include "harness.h"
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void __asan_init(void) __attribute__((weak));
void __tsan_init(void) __attribute__((weak));

uint64_t splitmix64(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U;
    return mixed ^ mixed >> 29;
}

void fill_pattern(void *data, size_t size, uint64_t seed)
{
    unsigned char *bytes = data;
    size_t at = 0;
    uint64_t word = splitmix64(&seed);
    for (; at + sizeof word <= size; at += sizeof word, word = splitmix64(&seed))
        memcpy(bytes + at, &word, sizeof word);
    if (at < size)
        memcpy(bytes + at, &word, size - at);
}

size_t pattern_mismatch(const void *data, size_t size, uint64_t seed)
{
    const unsigned char *bytes = data;
    size_t at = 0;
    uint64_t word = splitmix64(&seed), found;
    for (; at + sizeof word <= size; at += sizeof word, word = splitmix64(&seed)) {
        memcpy(&found, bytes + at, sizeof found);
        if (found != word)
            break;
    }
    while (at < size && bytes[at] == ((unsigned char *)&word)[at % sizeof word])
        at++;
    return at;
}

void check_pattern(const char *place, const void *data, size_t size, uint64_t seed)
{
    size_t at = pattern_mismatch(data, size, seed);
    if (at != size)
        fail_at(place, "byte %zu of %zu is wrong, with seed %llu", at, size, (unsigned long long)seed);
}

void *new_zeroed(size_t size)
{
    void *data = calloc(1, size ? size : 1);
    CHECK(data);
    return data;
}

void *new_pattern(size_t size, uint64_t seed)
{
    void *data = new_zeroed(size);
    fill_pattern(data, size, seed);
    return data;
}

bool all_zero(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

struct remote remote_of(const btl_region *region, const void *address)
{
    struct remote remote = {.address = (uintptr_t)address};
    MUST(btl_region_key(region, remote.key));
    return remote;
}

struct exposed expose(size_t size, unsigned access, enum memory kind)
{
    struct exposed exposed = {.kind = kind, .remotes = new_zeroed(me.ranks * sizeof(struct remote))};
    void *memory = NULL;
    if (kind == ALLOCATED_MEMORY) {
        MUST(btl_allocate(me.module, size, access, &memory, &exposed.region));
    } else {
        memory = new_zeroed(size);
        MUST(btl_register(me.module, memory, size, access, &exposed.region));
    }
    exposed.memory = memory;
    struct remote mine = remote_of(exposed.region, memory);
    allgather(&mine, exposed.remotes, sizeof mine);
    exposed.next = &exposed.remotes[(me.rank + 1) % me.ranks];
    return exposed;
}

void withdraw(struct exposed *exposed)
{
    MUST(btl_flush(me.context, NULL));
    barrier();
    MUST(btl_deregister(exposed->region));
    if (exposed->kind == HEAP_MEMORY)
        free(exposed->memory);
    free(exposed->remotes);
}

struct btl_attributes attributes_of(btl_module *module)
{
    struct btl_attributes attributes = {.size = sizeof attributes};
    MUST(btl_get_attributes(module, &attributes));
    return attributes;
}

struct btl_counters counters_of(btl_module *module)
{
    struct btl_counters counters = {.size = sizeof counters};
    MUST(btl_get_counters(module, &counters));
    return counters;
}

void count_message(const struct btl_message *message, void *count)
{
    (void)message;
    ++*(atomic_int *)count;
}

static void record_error(const struct btl_error *error, void *data)
{
    struct errors *errors = data;
    if (error->status == -ESHUTDOWN) {
        errors->goodbyes++;
        return;
    }
    errors->status = error->status;
    errors->peer_lost = error->peer_lost;
    errors->proc = error->proc;
    snprintf(errors->text, sizeof errors->text, "%s", error->text);
    errors->count++;
}

struct errors *record_errors(void)
{
    static struct errors errors;
    MUST(btl_set_error_handler(me.module, record_error, &errors));
    return &errors;
}

size_t resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    const char *second = strchr(line, ' ');
    CHECK(second);
    return strtoul(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

int count_entries(const char *folder)
{
    int count = 0;
    DIR *stream = opendir(folder);
    CHECK(stream);
    for (struct dirent *entry; (entry = readdir(stream));)
        count += entry->d_name[0] != '.';
    closedir(stream);
    return count;
}

bool sanitized(void)
{
    return __asan_init || __tsan_init;
}
