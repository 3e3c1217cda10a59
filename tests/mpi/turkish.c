/* Shows that the program runs in the locale that tests/mpi/run has made to test the plugin's parsing. */
#include "cases.h"
#include <ctype.h>
#include <locale.h>

void test_turkish(void)
{
    REQUIRE(tolower('I') != 'i' && *localeconv()->decimal_point == ',', "the locale is %s", setlocale(LC_ALL, NULL));
}
