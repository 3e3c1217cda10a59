/* Settings, chance, and counts. */
#include "shim.h"
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

struct settings settings;
uint64_t counts[SHIM_COUNTS];
_Thread_local bool inside_shim;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t random_state;
static int open_objects;

/* The preloaded shim comes before ASan's library, to which ASan would object. It is harmless, because the shim replaces
 * nothing in libc. */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

static _Thread_local int cancel_state;

int lock(void)
{
    /* A NIC's driver makes no system call that a thread could be cancelled in, but the real provider beneath does. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mutex);
    inside_shim = true;
    return 0;
}

void unlock(const int *unused)
{
    (void)unused;
    inside_shim = false;
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancel_state, NULL);
}

void breach(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "shim: breach: %s\n", text);
    abort();
}

/* Returns the number of open provider objects. Tests find this function with dlsym. */
EXPORT int shim_open_objects(void)
{
    LOCKED;
    return open_objects;
}

EXPORT uint64_t shim_count(enum shim_count which)
{
    LOCKED;
    return counts[which];
}

static bool is_detached;

/* A program that detaches from its job leaves the module open on purpose. */
EXPORT int btl_job_detach(void *job)
{
    __typeof__(&btl_job_detach) real = (__typeof__(real))dlsym(RTLD_NEXT, "btl_job_detach");
    DEMAND(real, "btl_job_detach is not loaded");
    is_detached = true;
    return real(job);
}

static void check_leaks(int status, void *unused)
{
    (void)unused;
    DEMAND(status != 0 || is_detached || open_objects == 0, "%d objects leaked at exit", open_objects);
}

static void before_fork(void)
{
    lock();
}

static void in_parent(void)
{
    unlock(NULL);
}

static void in_child(void)
{
    open_objects = 0;
    unlock(NULL);
}

__attribute__((constructor)) static void start(void)
{
    on_exit(check_leaks, NULL);
    pthread_atfork(before_fork, in_parent, in_child);
}

static uint64_t number(const char *variable, uint64_t preset)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return preset;
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    DEMAND(!*end, "%s=%s is not a number", variable, text);
    return value;
}

void settings_load(void)
{
    if (open_objects > 0)
        return;
    const char *profile = getenv("SHIM_PROFILE"), *lacks = getenv("SHIM_LACKS");
    memset(counts, 0, sizeof counts);
    random_state = number("SHIM_SEED", 1);
    settings = (struct settings){
        .profile = profile && *profile ? profile_called(profile) : NULL,
        .calm = number("SHIM_CALM", 0),
        .max_regions = number("SHIM_MAX_REGIONS", UINT64_MAX),
        .fail_setup = number("SHIM_FAIL_SETUP", 0),
        .lose = number("SHIM_LOSE", 0),
        .flip_message = number("SHIM_FLIP_MESSAGE", 0),
        .flip_write = number("SHIM_FLIP_WRITE", 0),
    };
    snprintf(settings.lacks, sizeof settings.lacks, "%s", lacks ? lacks : "");
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    DEMAND(memory, "out of memory");
    return memory;
}

void *object_new(size_t size, size_t class, struct fi_ops *ops, void *context)
{
    struct fid *fid = allocate(size);
    *fid = (struct fid){.fclass = class, .context = context, .ops = ops};
    open_objects++;
    return fid;
}

void object_free(void *object)
{
    open_objects--;
    free(object);
}

bool count_down(uint64_t *count)
{
    return *count > 0 && --*count == 0;
}

bool setup_fails(const char *call)
{
    if (!count_down(&settings.fail_setup))
        return false;
    fprintf(stderr, "shim: failing %s\n", call);
    return true;
}

uint64_t random_below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 32) % limit;
}

bool by_chance(uint64_t one_in)
{
    return !settings.calm && random_below(one_in) == 0;
}

uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

/* Returns the time at which a frame or completion is released: mostly now, and sometimes late enough to be
 * overtaken. */
uint64_t random_due(void)
{
    return by_chance(8) ? now() + random_below(150 * MICROSECOND) : 0;
}
