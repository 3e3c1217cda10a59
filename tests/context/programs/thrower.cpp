// Throws from a handler or from a callback, as its argument says, and exits with 0 if std::terminate follows.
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

int main(int count, char **words)
{
    btl_module *module;
    btl_completion done = {};
    btl_handler handler = [](const btl_message *, void *) {};
    if (count > 1 && std::strcmp(words[1], "handler") == 0)
        handler = [](const btl_message *, void *) { throw 1; };
    else
        done.callback = [](btl_completion *) { throw 1; };
    std::set_terminate([] { leave("terminated", 0); });
    if (btl_open(nullptr, &module) < 0 || btl_set_handler(module, 1, handler, nullptr) < 0)
        leave(btl_last_error(), 1);
    btl_context *context = btl_context_current(module);
    try {
        if (btl_sendv(context, btl_self(module), 1, nullptr, 0, nullptr, 0, 0, &done) < 0 ||
            btl_wait(context, &done, -1) < 0)
            leave(btl_last_error(), 1);
    } catch (int) {
        leave("the exception came through the library", 1);
    }
    leave("nothing was thrown", 1);
}
