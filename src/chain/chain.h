/* A chain: a list of tasks that is built once and run many times. It runs under the lock of its team's context. */
#pragma once
#include "base/calc.h"
#include "team/team.h"

enum task_kind { TASK_WAIT, TASK_SEND, TASK_PUT, TASK_CALC, TASK_COPY };

/* A wait for several arrivals is several of these, and so is a calc with its send. */
struct task {
    struct task *next;
    struct btl_chain *chain;
    enum task_kind kind;
    unsigned number; /* as the program counts them */
    int rank;        /* in the team's home */
    struct btl_endpoint *endpoint;

    struct iovec output;  /* what a wait, calc or copy writes */
    struct iovec *pieces; /* what a send or put reads */
    size_t count, size;
    struct iovec only_piece;

    union {
        struct tag_receive receive;
        struct {
            calc_kernel kernel;
            void *data;
            const void *left, *right; /* a copy has only the left */
            size_t count;
        } calc;
        struct {
            struct btl_completion completion;
            struct task *prev, *next; /* among those in flight */
            bool reads;               /* the peer or the link may still be reading the pieces */
            bool announced;           /* a put's bytes are visible, and its notification is on its way */
            uint64_t lent;            /* see tag_send */
            uint64_t address;
            struct key key;
        } out;
    };
};

struct btl_chain {
    struct team_home *home;
    struct btl_team *team;         /* NULL once it has been left to finish by itself */
    const struct btl_team *circle; /* while tasks are added: those whose ranks they name, the team or some of it */
    uint64_t tag;
    const char *name; /* of the collective that it is, or NULL */
    struct task *first, *last;
    unsigned numbered;
    struct chain_block *blocks; /* all of the chain's memory */
    void *adopted;              /* see chain_adopt */
    struct task *spare;         /* room for `spare_count` more tasks */
    unsigned spare_count, task_count;
    struct source *sources; /* see hazards.c */
    size_t source_count, piece_count;
    struct saved_error flaw; /* why it cannot be started */
    bool frees_itself;       /* at the end of its run */

    bool is_ordered; /* it is a collective that all members start in the same order */

    struct rank_wait wait;
    bool running, advancing;
    struct btl_completion resumption; /* pending while the next task waits for a turn of the program's */
    struct task *next;                /* to start */
    struct task *waiting;             /* the wait that holds up the rest */
    struct task *flying;              /* the puts that have yet to be announced stand first */
    struct saved_error failure;
    struct btl_completion *completion;
};

/* build.c. After an error these do nothing, and the chain keeps the first, so a schedule need check only at its end. */
int chain_create(struct btl_team *team, uint64_t tag, struct btl_chain **created);
void chain_destroy(struct btl_chain *chain);
void *chain_buffer(struct btl_chain *chain, size_t size);
void chain_wait(struct btl_chain *chain, int rank, void *buffer, size_t size);
void chain_send(struct btl_chain *chain, int rank, const void *data, size_t size);
void chain_send_pieces(struct btl_chain *chain, int rank, const struct iovec *pieces, size_t count);
void chain_calc(struct btl_chain *chain, const struct btl_calc *calc);
/* As chain_calc, by any function and with no check of the buffers. */
void chain_combine(struct btl_chain *chain, const struct btl_reduction *by, size_t count, void *result,
                   const void *left, const void *right);
void chain_copy(struct btl_chain *chain, void *to, const void *from, size_t size);
/* Returns the chain's flaw, with its cause stated, or 0. */
int chain_check(const struct btl_chain *chain);

static inline void chain_set_circle(struct btl_chain *chain, const struct btl_team *circle)
{
    chain->circle = circle;
}

/* Has the chain free a block from malloc along with itself, in place of any earlier one. */
static inline void chain_adopt(struct btl_chain *chain, void *block)
{
    chain->adopted = block;
}

static inline void chain_set_name(struct btl_chain *chain, const char *name)
{
    chain->name = name;
}

static inline void chain_mark_ordered(struct btl_chain *chain)
{
    chain->is_ordered = true;
}

/* Has the chain free itself at the end of its next run. */
static inline void chain_free_after_run(struct btl_chain *chain)
{
    chain->frees_itself = true;
}

/* Leaves a running chain to free itself, and lets its team go. The context is locked. */
void chain_let_go(struct btl_chain *chain);

/* hazards.c. Call the first before each run. */
void hazards_prepare(struct btl_chain *chain);
/* A task waits for an earlier one that still reads what it would write, or whose arrival it would overtake. */
bool hazards_hold_back(const struct task *task);

/* run.c */
int chain_start(struct btl_chain *chain, struct btl_completion *completion);
