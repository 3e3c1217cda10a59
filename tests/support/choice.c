/* With TEST_CHOICE=FILE, only the tests that the file names run: SUITE/TEST, one to a line.
 * Criterion's own --filter cannot take a long list. */
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/internal/ordered-set.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_listed(FILE *list, const struct criterion_test *test)
{
    char name[256], line[256];
    snprintf(name, sizeof name, "%s/%s\n", test->category, test->name);
    rewind(list);
    while (fgets(line, sizeof line, list))
        if (strcmp(line, name) == 0)
            return true;
    return false;
}

ReportHook(PRE_ALL)(struct criterion_test_set *all)
{
    const char *path = getenv("TEST_CHOICE");
    if (!path)
        return;
    FILE *list = fopen(path, "r");
    if (!list) {
        perror(path);
        exit(2);
    }
    FOREACH_SET(struct criterion_suite_set * suite, all->suites)
    {
        FOREACH_SET(struct criterion_test * test, suite->tests)
        {
            test->data->disabled |= !is_listed(list, test);
        }
    }
    fclose(list);
}
