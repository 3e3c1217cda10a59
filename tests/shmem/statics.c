/* The executable's variables and constants: however it is linked, and whatever its threads do. */
#include "shmem/programs.h"

/* The build leaves an empty file where the toolchain lacks a way of linking. */
static void check_layout(const char *name, bool is_mapped)
{
    if (*SHELL(0, "test -s " PROGRAMS "layout-%s || echo empty", name))
        SKIP("this toolchain cannot link in that way");
    CHECK_CONTAINS(SHELL(0, RUN "-n 2 " PROGRAMS "layout-%s", name),
                   is_mapped && link_is("local") ? "all is symmetric, and mapped" : "all is symmetric");
}

#define LAYOUT_TEST(name, is_mapped)      \
    SHMEM_TEST(shmem_layout, with_##name) \
    {                                     \
        check_layout(#name, is_mapped);   \
    }

LAYOUT_TEST(pie, true)
LAYOUT_TEST(no_pie, true)
LAYOUT_TEST(gold, true)
LAYOUT_TEST(lld, true)
LAYOUT_TEST(no_relro, true)
LAYOUT_TEST(large_pages, true)
LAYOUT_TEST(medium_model, true)
LAYOUT_TEST(large_model, true)
LAYOUT_TEST(far_section, true)
LAYOUT_TEST(text_relocations, true)
LAYOUT_TEST(mixed_code, false)
LAYOUT_TEST(static, false)

SHMEM_TEST(shmem, loses_no_store_of_another_thread_to_a_global)
{
    CHECK_CONTAINS(SHELL(0, RUN "--no-bind -n 2 " PROGRAMS "stores after"), "0 stores were lost");
    CHECK_CONTAINS(SHELL(0, RUN "--no-bind -n 2 " PROGRAMS "stores before"), "0 stores were lost");
}
