/* libfabric, which is loaded only when it is first called. Loading takes up to 0.2 s, and a job that stays on one host
 * never needs it. Its few exported functions have stand-ins here, under their own names. */
#include "link/fabric/fabric.h"
#include <dlfcn.h>
#include <signal.h>

#define LIBRARY "libfabric.so.1"
#define FUNCTIONS(X) X(fi_getinfo) X(fi_freeinfo) X(fi_dupinfo) X(fi_fabric) X(fi_strerror) X(fi_version)

static struct {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
#undef X
} real;

/* A libfabric that the program has linked or preloaded wins, as it would if we were linked to it. */
static void *find(void *library, const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    return function ? function : dlsym(library, name);
}

/* Debian's libfabric brings in libraries whose constructors take over SIGINT and the fatal signals. */
static void *load_sparing_signals(void)
{
    struct sigaction before[NSIG], now;
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
    return library;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_loaded;

int libfabric_load(void)
{
    if (load_acquire(&is_loaded))
        return 0;
    pthread_mutex_lock(&mutex);
    void *library = load_relaxed(&is_loaded) ? NULL : load_sparing_signals();
    if (library) {
#define X(name) real.name = (__typeof__(real.name))find(library, #name);
        FUNCTIONS(X)
#undef X
        store_release(&is_loaded, true);
    }
    int status = load_relaxed(&is_loaded) ? 0 : fail(-ENODEV, "libfabric cannot be loaded: %s", dlerror());
    pthread_mutex_unlock(&mutex);
    return status;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **info)
{
    return libfabric_load() < 0 ? -FI_ENOSYS : real.fi_getinfo(version, node, service, flags, hints, info);
}

void fi_freeinfo(struct fi_info *info)
{
    if (info && libfabric_load() == 0)
        real.fi_freeinfo(info);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return libfabric_load() < 0 ? NULL : real.fi_dupinfo(info);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    return libfabric_load() < 0 ? -FI_ENOSYS : real.fi_fabric(attr, fabric, context);
}

const char *fi_strerror(int errnum)
{
    return libfabric_load() < 0 ? strerror(errnum) : real.fi_strerror(errnum);
}

uint32_t fi_version(void)
{
    return libfabric_load() < 0 ? 0 : real.fi_version();
}
