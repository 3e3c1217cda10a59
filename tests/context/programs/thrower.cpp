// Throws from a handler, a callback or the error handler, as its argument says, and exits with 0 if std::terminate follows.
#include <btl/btl.h>
#include <cstdlib>
#include <cstring>
#include <exception>

static void leave(const char *how, int status)
{
    puts(how);
    fflush(stdout);
    std::_Exit(status);
}

static void lose_a_peer(btl_module *module)
{
    btl_module *peer;
    btl_address address;
    btl_endpoint *endpoint;
    btl_context *context = btl_context_current(module);
    btl_set_error_handler(module, [](const btl_error *, void *) { throw 1; }, nullptr);
    if (btl_open(nullptr, &peer) < 0 || btl_get_address(peer, &address) < 0 ||
        btl_add_procs(module, 1, &address, &endpoint, nullptr) < 0 || btl_expect(context, endpoint, 1) < 0)
        leave(btl_last_error(), 1);
    btl_close(peer);
    for (;;)
        btl_wait(context, nullptr, -1);
}

int main(int count, char **words)
{
    btl_module *module;
    btl_completion done = {};
    btl_handler handler = [](const btl_message *, void *) {};
    const char *thrower = count > 1 ? words[1] : "";
    if (std::strcmp(thrower, "handler") == 0)
        handler = [](const btl_message *, void *) { throw 1; };
    else if (std::strcmp(thrower, "callback") == 0)
        done.callback = [](btl_completion *) { throw 1; };
    std::set_terminate([] { leave("terminated", 0); });
    if (btl_open(nullptr, &module) < 0 || btl_set_handler(module, 1, handler, nullptr) < 0)
        leave(btl_last_error(), 1);
    btl_context *context = btl_context_current(module);
    try {
        if (btl_sendv(context, btl_self(module), 1, nullptr, 0, nullptr, 0, 0, &done) < 0 ||
            btl_wait(context, &done, -1) < 0)
            leave(btl_last_error(), 1);
        lose_a_peer(module);
    } catch (int) {
        leave("the exception came through the library", 1);
    }
    leave("nothing was thrown", 1);
}
