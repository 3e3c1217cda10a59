/* The local link: src/link/local/ring.h, and the handshakes of port.c and route.c, whose names it keeps.
 *
 * Each processor has a store buffer, which drains in any order except that a release waits for all before it and
 * stores to one word keep their order. Loads are not reordered. Writer 0 may die at any step. The reader has no timer,
 * so a lost wake-up leaves it asleep for good.
 *
 * Checked: packets are read whole, once and in order; and when nothing can move any more, each living writer has
 * sent all, and every packet whose local_inject has returned has been read.
 *
 * WRITERS and PACKETS size the run, and LONGEST is the most lines in an entry. SLEEPS and RETIRES say whether the
 * reader does so. Each NO_* takes out one safeguard. */

#define LINES 4 /* in a ring */
#define DEPTH 3 /* of a store buffer */
#define READER WRITERS

/* The shared words. A line has a first word, where a stamp may stand, and the rest. */
#define CALLED 0
#define CALLERS 1
#define SLEEPING 2
#define SLOT(w) (3 + (w) * (2 + 2 * LINES))
#define POLLED(w) SLOT(w)
#define FREED(w) (SLOT(w) + 1)
#define FIRST(w, position) (SLOT(w) + 2 + (position) % LINES)
#define REST(w, position) (FIRST(w, position) + LINES)

#define WRAP 3
#define STAMP(position, size) (((position) + 1) * 4 + (size))
#define IS_STAMP(word, position) ((word) / 4 == (position) + 1)
#define TO_END(position) (LINES - (position) % LINES)
/* The worst that a packet can hold in its second line: what will look like a stamp on the next lap. */
#define DECOY(position) STAMP((position) + LINES, 1)

typedef buffer {
    byte count;
    byte word[DEPTH];
    byte value[DEPTH];
    bool releases[DEPTH]
};

byte memory[SLOT(WRITERS)];
buffer buffers[WRITERS + 1];
bool bell;
bool dead;
byte sent[WRITERS];
byte received[WRITERS];
hidden byte k;

#define mine buffers[me]

inline store(to, what, release)
{
    d_step {
        mine.count < DEPTH;
        mine.word[mine.count] = to;
        mine.value[mine.count] = what;
        mine.releases[mine.count] = release;
        mine.count++
    }
}

inline load(from, into)
{
    d_step {
        into = memory[from];
        for (k : 0 .. mine.count - 1) {
            into = (mine.word[k] == from -> mine.value[k] : into)
        }
        skip
    }
}

/* Also the guard of each read-modify-write and system call. */
#define full_fence (mine.count == 0)

inline drain_entry(n)
{
    memory[mine.word[n]] = mine.value[n];
    for (k : n .. DEPTH - 2) {
        mine.word[k] = mine.word[k + 1];
        mine.value[k] = mine.value[k + 1];
        mine.releases[k] = mine.releases[k + 1]
    }
    mine.word[DEPTH - 1] = 0;
    mine.value[DEPTH - 1] = 0;
    mine.releases[DEPTH - 1] = false;
    mine.count--
}

#define MAY_PASS(n) (mine.count > n && !mine.releases[n] && mine.word[n] != mine.word[0])

proctype processor(byte me)
{
    do
    :: d_step { mine.count > 0; drain_entry(0) }
    :: d_step { MAY_PASS(1); drain_entry(1) }
    :: d_step { MAY_PASS(2) && mine.word[2] != mine.word[1]; drain_entry(2) }
    od
}

inline ring_publish(size, lines)
{
#ifndef NO_DECOY_CHECK
    load(FIRST(me, position + lines), seen);
    if
    :: IS_STAMP(seen, position + lines) -> store(FIRST(me, position + lines), 0, false)
    :: else
    fi;
#endif
#ifdef NO_STAMP_RELEASE
    store(FIRST(me, position), STAMP(position, size), false);
#else
    store(FIRST(me, position), STAMP(position, size), true);
#endif
    position = position + lines
}

/* Where the code returns -EAGAIN and is called again, this waits. */
#define ring_has_room(lines) (position + lines - memory[FREED(me)] < LINES)

inline ring_write()
{
    if
    :: span > TO_END(position) ->
        ring_has_room(TO_END(position) + span);
        ring_publish(WRAP, TO_END(position))
    /* The code wraps early only when the reader has nearly caught up. Here it may whenever there is room. */
    :: span <= TO_END(position) && ring_has_room(TO_END(position) + span) -> ring_publish(WRAP, TO_END(position))
    :: span <= TO_END(position) -> ring_has_room(span)
    fi;
    store(REST(me, position), sent[me] + 1, false);
    if
    :: span == 2 -> store(FIRST(me, position + 1), DECOY(position + 1), false)
    :: else
    fi;
    ring_publish(span, span)
}

inline call()
{
    d_step { full_fence; memory[CALLERS] = memory[CALLERS] | 1 << me };
    store(CALLED, 1, true);
#ifndef NO_CALL_FENCE
    full_fence
#endif
}

inline ring_bell()
{
    d_step { full_fence; bell = true }
}

inline clear_sleeping()
{
    d_step { full_fence; memory[SLEEPING] = (memory[SLEEPING] == seen -> 0 : memory[SLEEPING]) }
}

inline wake()
{
#ifdef NO_RINGING_FIRST
    clear_sleeping();
    ring_bell()
#else
    ring_bell();
    clear_sleeping()
#endif
}

inline local_inject()
{
    ring_write();
#ifndef NO_INJECT_FENCE
    full_fence;
#endif
    load(POLLED(me), seen);
    if
    :: !seen -> call()
    :: else
    fi;
    load(SLEEPING, seen);
    if
    :: seen -> wake()
    :: else
    fi
}

proctype writer(byte me) provided (_pid != 1 || !dead)
{
    byte position, span, seen;
    do
    :: sent[me] < PACKETS ->
        if
        :: span = 1
        :: span = LONGEST
        fi;
        local_inject();
        d_step { sent[me]++; span = 0; seen = 0 }
    :: else -> break
    od
}

inline activate()
{
    atomic {
        if
        :: !polling[w] -> polling[w] = true; store(POLLED(w), 1, false)
        :: else
        fi
    }
}

inline answer_callers()
{
    d_step { full_fence; memory[CALLED] = 0 };
    d_step { seen = memory[CALLERS]; memory[CALLERS] = 0 };
    atomic {
        for (w : 0 .. WRITERS - 1) {
            if
            :: seen >> w & 1 -> activate()
            :: else
            fi
        }
        seen = 0
    }
}

/* The reader never writes into a ring, so its own buffer has no say. */
#define ring_peek IS_STAMP(memory[FIRST(w, position[w])], position[w])

inline drain()
{
    do
    :: atomic { ring_peek -> seen = memory[FIRST(w, position[w])] % 4 };
        d_step {
            if
            :: seen == WRAP -> position[w] = position[w] + TO_END(position[w])
            :: else ->
                received[w]++;
                assert(memory[REST(w, position[w])] == received[w]);
                assert(seen == 1 || memory[FIRST(w, position[w] + 1)] == DECOY(position[w] + 1));
                position[w] = position[w] + seen
            fi;
            seen = 0
        };
        store(FREED(w), position[w], true)
    :: !ring_peek -> break
    od
}

inline local_poll()
{
#ifdef SLEEPS
    store(SLEEPING, 0, false);
#endif
    if
    :: memory[CALLED] -> answer_callers()
    :: else
    fi;
    for (w : 0 .. WRITERS - 1) {
        if
        :: polling[w] -> drain()
        :: else
        fi
    }
}

/* Any ring may count as silent. */
inline retire_silent()
{
    for (w : 0 .. WRITERS - 1) {
        if
        :: polling[w] ->
            store(POLLED(w), 0, false);
#ifndef NO_RETIRE_FENCE
            full_fence;
#endif
            polling[w] = false;
            if
            :: ring_peek -> activate()
            :: else
            fi
        :: true
        fi
    }
}

/* Sets `seen` if there is work. Reading the bell is taken to be no fence. */
inline local_arm()
{
    atomic { bell = false; sleeps++; store(SLEEPING, sleeps, false) };
#ifndef NO_ARM_FENCE
    full_fence;
#endif
    for (w : 0 .. WRITERS - 1) {
        seen = seen || (polling[w] && ring_peek)
    }
    seen = seen || memory[CALLED]
}

proctype reader(byte me)
{
    byte position[WRITERS];
    bool polling[WRITERS];
    byte sleeps, seen, w;
    do
    :: local_poll();
#ifdef RETIRES
        retire_silent();
#endif
#ifdef SLEEPS
        local_arm();
        atomic { seen || bell; seen = 0 }
#else
        atomic { w = 0; memory[CALLED] || (polling[w] && ring_peek) }
#endif
    od
}

init
{
    byte w;
    atomic {
        for (w : 0 .. WRITERS - 1) {
            run writer(w);
            run processor(w)
        }
        run reader(READER);
        run processor(READER)
    }
    if
    :: dead = true
    :: true
    fi;
    timeout;
    for (w : 0 .. WRITERS - 1) {
        assert(received[w] >= sent[w]);
        assert(sent[w] == PACKETS || (w == 0 && dead))
    }
}
