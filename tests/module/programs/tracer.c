/* Opens a module, and prints the process that it allows to trace this one. */
#include <btl/btl.h>
#include <linux/prctl.h>
#include <stdarg.h>
#include <stdio.h>

int prctl(int option, ...);

int prctl(int option, ...)
{
    va_list arguments;
    va_start(arguments, option);
    if (option == PR_SET_PTRACER)
        printf("%ld\n", va_arg(arguments, long));
    va_end(arguments);
    return 0;
}

int main(void)
{
    btl_module *module;
    return btl_open(NULL, &module) < 0 || btl_close(module) < 0;
}
