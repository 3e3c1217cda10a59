/* Reads the executable's program headers. The linker and the code model decide how many segments there are, and in
 * which order, so every one of them counts. */
#include "layout.h"

#include <link.h>

struct span {
    uintptr_t start, end;
};

struct executable {
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    size_t count;
    struct span relro; /* the loader writes it, and then makes its whole pages read-only */
    bool has_text_relocations;
};

static bool mixes_code;

/* The executable is the first object. */
static int take_first(struct dl_phdr_info *info, size_t size, void *executable)
{
    (void)size;
    *(struct executable *)executable =
        (struct executable){.bias = info->dlpi_addr, .headers = info->dlpi_phdr, .count = info->dlpi_phnum};
    return 1;
}

static struct span span_of(const struct executable *executable, const ElfW(Phdr) * header)
{
    uintptr_t start = executable->bias + header->p_vaddr;
    return (struct span){start, start + header->p_memsz};
}

static struct span pages_of(struct span span)
{
    return (struct span){span.start & -page_size(), whole_pages(span.end)};
}

static struct span common(struct span a, struct span b)
{
    return (struct span){a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end};
}

static bool names_text_relocations(const ElfW(Dyn) * entry)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL)))
            return true;
    return false;
}

static struct executable read_executable(void)
{
    struct executable executable;
    dl_iterate_phdr(take_first, &executable);
    for (const ElfW(Phdr) *header = executable.headers; header < executable.headers + executable.count; header++) {
        struct span span = span_of(&executable, header);
        if (header->p_type == PT_GNU_RELRO)
            executable.relro = span;
        if (header->p_type == PT_DYNAMIC)
            executable.has_text_relocations = names_text_relocations((const ElfW(Dyn) *)span.start);
    }
    return executable;
}

/* Segments come in ascending order. One that touches the last of its kind joins it. */
static void add(enum stretch_kind kind, struct span span)
{
    if (span.start >= span.end)
        return;
    struct stretch *last = &runtime.statics[runtime.static_count ? runtime.static_count - 1 : 0];
    if (runtime.static_count && last->kind == kind && span.start - (uintptr_t)last->base <= last->size)
        last->size = span.end - (uintptr_t)last->base;
    else
        runtime.statics[runtime.static_count++] =
            (struct stretch){.base = (char *)span.start, .size = span.end - span.start, .kind = kind};
}

/* Adds what a segment has of one kind. A page in which relro ends is both writable and relocated. */
static void add_segment(const struct executable *executable, const ElfW(Phdr) * header, enum stretch_kind kind)
{
    struct span pages = pages_of(span_of(executable, header)), relro = executable->relro;
    if (!(header->p_flags & PF_W)) {
        if ((header->p_flags & PF_R) && kind == (executable->has_text_relocations ? RELOCATED : FIXED))
            add(kind, pages);
    } else if (kind == RELOCATED) {
        add(kind, common(pages, pages_of(relro)));
    } else if (kind == WRITABLE) {
        add(kind, common(pages, (struct span){0, relro.start & -page_size()}));
        add(kind, common(pages, (struct span){relro.end & -page_size(), UINTPTR_MAX}));
        mixes_code |= (header->p_flags & PF_X) != 0;
    }
}

void layout_find(void)
{
    if (runtime.statics)
        return;
    struct executable executable = read_executable();
    runtime.statics = must_allocate(3 * executable.count, sizeof *runtime.statics);
    for (enum stretch_kind kind = WRITABLE; kind <= FIXED; kind++)
        for (const ElfW(Phdr) *header = executable.headers; header < executable.headers + executable.count; header++)
            if (header->p_type == PT_LOAD && header->p_memsz)
                add_segment(&executable, header, kind);
    for (size_t i = 0; i < runtime.static_count && runtime.statics[i].kind == WRITABLE; i++) {
        runtime.statics[i].position = runtime.variables_size;
        runtime.variables_size += runtime.statics[i].size;
        runtime.variable_count++;
    }
}

bool layout_mixes_code(void)
{
    return mixes_code;
}
