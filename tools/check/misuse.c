/* The library must answer misuse with an error, in silence, and leave signals to the program. */
#include "check.h"
#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#define REFUSES(call, status) (begin(MISUSE, "%s", #call), verify_refusal(call, status))

static void verify_refusal(int result, int status)
{
    VERIFY(result == status, "it gave %d, not %d", result, status);
    VERIFY(*btl_last_error(), "it gave no reason");
}

static bool log_is_off(void)
{
    struct btl_param param = {.size = sizeof param};
    describe_parameter("log_level", &param);
    return strcmp(param.value, "off") == 0;
}

void exercise_misuse(struct worker *worker)
{
    btl_context *context = worker->context;
    btl_endpoint *peer = run.endpoints[neighbour(1)];
    struct span span = slice_of(run.info.rank, 0, neighbour(1), REGISTERED);
    uint64_t address = address_of(&span), word = 0;
    const void *key = key_of(&span);
    unsigned char no_key[BTL_MAX_KEY_SIZE] = {0};
    struct btl_options bad = {.size = sizeof bad, .params = (const char *[]){"no_such_parameter=1", NULL}};
    btl_module *module;

    capture_start();
    REFUSES(btl_open(&bad, &module), -EINVAL);
    REFUSES(btl_add_procs(run.info.module, 1, &(struct btl_address){no_key, 9}, &(btl_endpoint *){0}, NULL), -EINVAL);
    REFUSES(btl_send(context, NULL, 0, &word, sizeof word, 0), -EINVAL);
    REFUSES(btl_send(context, peer, BTL_TAGS, &word, sizeof word, 0), -EINVAL);
    REFUSES(btl_send(context, peer, 0, worker->buffer, run.attributes.max_eager + 1, 0), -EMSGSIZE);
    REFUSES(btl_put(context, peer, &word, sizeof word, address, no_key, 0, NULL), -EINVAL);
    REFUSES(btl_get(context, peer, &word, sizeof word, address - span.offset - 1, key, 0, NULL), -ERANGE);
    REFUSES(btl_atomic(context, peer, BTL_ADD, BTL_UINT64, &word, NULL, address + 1, key, 0, NULL), -EINVAL);
    REFUSES(btl_atomic(context, peer, BTL_XOR, BTL_DOUBLE, &word, NULL, address, key, 0, NULL), -ENOTSUP);
    REFUSES(btl_window_put(context, run.window, run.info.ranks, 0, &word, sizeof word, NULL), -EINVAL);
    REFUSES(btl_window_put(context, run.window, 0, UINT64_C(1) << 62, &word, sizeof word, NULL), -ERANGE);
    bool printed = capture_end();
    begin(MISUSE, "calls that were refused");
    VERIFY(!printed || !log_is_off(), "the library printed the text above");
}

/* Checks that the library catches no signal. Providers and launchers do catch some, so we look at whose code each
 * handler is. */
void verify_signals(void)
{
    Dl_info library = {0}, handler;
    dladdr(dlsym(RTLD_DEFAULT, "btl_open"), &library);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0)
            continue;
        begin(MISUSE, "looking at signal %d", number);
        VERIFY(!dladdr((void *)action.sa_handler, &handler) || handler.dli_fbase != library.dli_fbase,
               "its handler is the library's");
    }
}
