/* The forms of PMI_process_mapping. */
#include "bootstrap/launcher.h"
#include "support/harness.h"

Test(unit_mapping, reads_triples_numbers_and_repeats, .timeout = 10)
{
    static const char *const cases[][2] = {
        {"(vector,(0,2,3))", "0001110001"},
        {"(vector,2,0,1)", "2012012012"},
        {"(vector,[(0,2,1)]x2,(2,1,9))", "0101222222"},
        {"(vector,5,[(0,1,2),3]x2,4)", "5003003450"},
        {"(vector,[7]x99999)", "7777777777"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        long hosts[10];
        cr_assert(mapping_parse(cases[i][0], hosts, COUNT_OF(hosts)), "%s", cases[i][0]);
        for (size_t rank = 0; rank < COUNT_OF(hosts); rank++)
            cr_assert(hosts[rank] == cases[i][1][rank] - '0', "%s puts rank %zu on %ld", cases[i][0], rank,
                      hosts[rank]);
    }
}

Test(unit_mapping, refuses_what_is_malformed, .timeout = 10)
{
    static const char *const cases[] = {"",          "(vector)",         "(vector,)",      "(vector,-1)",
                                        "(vector,1", "(vector,(0,1,0))", "(vector,[1]x0)", "(vector,[[1]x2]x2)"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert(!mapping_parse(cases[i], (long[4]){0}, 4), "%s", cases[i]);
}
