/* A module sends a message to itself. */
#include <btl/btl.h>
#include <stdio.h>

static void greet(const struct btl_message *message, void *done)
{
    printf("%.*s\n", (int)message->size, (const char *)message->data);
    *(int *)done = 1;
}

int main(void)
{
    btl_module *module;
    int done = 0;
    if (btl_open(NULL, &module) < 0) {
        fprintf(stderr, "%s\n", btl_last_error());
        return 1;
    }
    btl_context *context = btl_context_current(module);
    btl_set_handler(module, 1, greet, &done);
    btl_send(context, btl_self(module), 1, "hello", 5, 0);
    while (!done)
        btl_progress(context);
    return btl_close(module);
}
