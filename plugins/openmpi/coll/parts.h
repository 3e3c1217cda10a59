/* The parts of the coll component, which runs MPI's collectives on a team of the library's. A file uses only the rows
 * below its own:
 *     component.c
 *     spread.c  reduce.c  requests.c
 *     team.c  operands.c
 *
 * All ranks must take the same way, though their datatypes may differ. So a call goes to the component below by its
 * bytes, its reduction and its communicator alone. */
#pragma once
#include "../pml/parts.h"
#include "../reductions.h"

#include <btl/collective.h>
#include <ompi/mca/coll/coll.h>
#include <ompi/op/op.h>

typedef struct coll {
    mca_coll_base_module_t base;
    void *room[8];                   /* `base` has grown at its end within the 5.0 series */
    mca_coll_base_comm_coll_t below; /* the communicator keeps these modules for as long as ours */
    btl_team *team;                  /* NULL until first needed */
    unsigned calls_handed_down;      /* see coll_take_early_call */
    bool has_one_host, has_core_each;
} coll_t;

/* Hands the call to the component below. It needs `coll` and `comm`. */
#define BELOW(name, ...) coll->below.coll_##name(__VA_ARGS__, coll->below.coll_##name##_module)

/* component.c */
void coll_component_fill(mca_coll_base_component_t *component);

/* Each of these enters its functions into a module. */
void coll_spread_fill(coll_t *coll);
void coll_reduce_fill(coll_t *coll);
void coll_requests_fill(coll_t *coll);
void coll_requests_close(void);

/* team.c. Returns one of Open MPI's codes. */
int coll_make_team(coll_t *coll, ompi_communicator_t *comm);

static inline int coll_need_team(coll_t *coll, ompi_communicator_t *comm)
{
    return OPAL_LIKELY(coll->team) ? OMPI_SUCCESS : coll_make_team(coll, comm);
}

/* Setting up a team's shared memory costs as much as many small collectives. So a communicator's first few go below,
 * unless their result could depend on the way. Counts this call, and returns whether it does. */
static inline bool coll_take_early_call(coll_t *coll, size_t bytes, bool is_exact)
{
    enum { YOUNG_CALLS = 8, YOUNG_BYTES = 1024 };
    if (OPAL_LIKELY(coll->calls_handed_down >= YOUNG_CALLS))
        return false;
    coll->calls_handed_down = bytes <= YOUNG_BYTES && is_exact ? coll->calls_handed_down + 1 : YOUNG_CALLS + 1;
    return coll->calls_handed_down <= YOUNG_CALLS;
}

static inline int coll_code(int status)
{
    return OPAL_LIKELY(status == 0) ? OMPI_SUCCESS : opal_code(status);
}

/* operands.c. A program's buffer as the library sees it: where it lies, or a packed copy if it has gaps or is
 * a GPU's. */
struct staged {
    char *bytes;
    size_t size;
    bool is_copy;
    void *buffer;
    size_t count;
    ompi_datatype_t *type;
};

/* The two sides of a collective. In place, `source.bytes` is `result.bytes`. */
struct sides {
    struct staged source, result;
    bool fills_result; /* the result is read too */
};

static inline struct staged staged_for(const void *buffer, size_t count, ompi_datatype_t *type)
{
    return (struct staged){.buffer = (void *)buffer, .count = count, .type = count ? type : NULL};
}

/* The source's buffer may be MPI_IN_PLACE. Returns one of Open MPI's codes; after success, sides_close must follow. */
int sides_open(struct sides *sides);
/* These copy what is staged, before and after each run. */
void sides_pack(const struct sides *sides);
void sides_unpack(const struct sides *sides);
void sides_close(struct sides *sides);
