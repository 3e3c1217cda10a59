/* A change of path: src/connection/path.c, failover.c and connection.c, src/channel/resend.c and src/rdma/native.c,
 * whose names it keeps.
 *
 * An open channel has two paths that are up, of which path 0 is the better. Up to SILENCES times one of them falls
 * silent, for ever or until it delivers what it has held. A connection delivers for as long as the end that receives is
 * open. It does so in order, except that with OVERTAKES records may pass what is before them. A new connection is
 * adopted as soon as it is made, since replace.pml has the races of that. There are no credits and no striping.
 *
 * Checked: packets are applied once and in order. A native write does not land after its redo has been acknowledged.
 * The first change of path finds what is missing and opens the channel, with no help from the keepalive. And each side
 * says fewer than MOST_HELLOS hellos until both are open and fenced, and all is applied and acknowledged.
 *
 * Side 0 sends PACKETS packets and makes WRITES native writes, 0 or 1. Timers are slow and fire when nothing else
 * moves, but a silent path may be abandoned at any time after another has answered, and side 0 repeats up to PROBES
 * hellos early. A path that is down is tried again whenever it is needed, and up to RETRIES times besides. With IDLE a
 * side that waits for nothing probes too. Up to RESETS times side 0 alone loses the connection under its write. Each
 * NO_* takes out one safeguard. */

#define MOST_HELLOS 24
#define ROOM 4
#define BIT(n) (1 << (n))

#define UP 0
#define BROKEN 1
#define ABANDONED 2
#define DOWN 3

/* The native write is in one of these states. */
#define UNPOSTED 0
#define FLYING 1
#define FLUSHED 2 /* its connection has ended, and its error has yet to be taken */
#define QUEUED 3
#define REDONE 4
#define LANDED 5

#define RECORDS 1
#define STATUS 2
#define HELLO 3
#define WELCOME 4
#define WRITE 5

/* A hello has these flags beside a bit for each abandoned path. */
#define GREETING_BROKEN 4
#define GREETING_WAITS 8

typedef path {
    byte state;
    bool has_end = true; /* of a connection; if both sides have one, it is of the same */
    bool send_hello, send_welcome;
    bool is_asked, is_outlived;
    byte stale_hello, their_hello, their_sent
};

typedef side {
    path paths[2];
    bit primary;
    bool is_reopening, send_status;
    bool has_returned; /* for the checks: it has gone back to the better path, for which it says no hello */
    byte hellos;
    byte sent, their_received, next_to_arrive;
    byte missing, held /* a bit for each packet */
};

side sides[2];
chan wires[4] = [ROOM] of { byte, byte, byte, byte, byte }; /* to each end, with the five fields below */
hidden byte type, received, serial, count, flags, k, found;
byte silent;   /* a bit for the path that is */
byte adopting; /* from 1, the end that must now read the first greeting of a new connection */
bool replaces; /* that end had a connection before it */
byte silences, probes, retries, resets;
byte made, applied;
byte write, redo; /* the write's state, and how many packets there are up to its redo */
bit write_path;

#define me sides[s]
#define peer sides[1 - s]
#define OURS(i) me.paths[i]
#define here OURS(p)
#define other OURS(1 - p)
#define WIRE(to, i) wires[2 * (to) + (i)]
#define IS_SILENT(i) (silent & BIT(i))
#define MAY_SEND(i) (OURS(i).has_end && len(WIRE(1 - s, i)) < ROOM)
#define IS_LIVE(i) (OURS(i).state == UP || OURS(i).state == BROKEN)
#define HAS_ACTIVE (OURS(0).state == UP || OURS(1).state == UP)
#define PATHS_ABANDONED ((OURS(0).state == ABANDONED) | (OURS(1).state == ABANDONED) << 1)
#define IS_FENCED(i) (OURS(i).state != BROKEN && OURS(i).state != ABANDONED)
#define PATHS_ARE_FENCED (IS_FENCED(0) && IS_FENCED(1))
#define IS_FIRST_FAULT (silences + resets < 2)
#define KEEPS (me.their_received < me.sent)
#define WAITS (KEEPS || s == 0 && (write == FLYING || write == QUEUED))

inline path_greet(index)
{
    OURS(index).send_hello = true;
    OURS(index).is_asked = true
}

/* With two paths and one rail, it makes the better of those that are up the primary. */
inline paths_choose()
{
    if
    :: HAS_ACTIVE && me.primary != (OURS(0).state != UP) ->
        me.primary = 1 - me.primary;
        if
        :: OURS(1 - me.primary).state != UP ->
            OURS(me.primary).stale_hello = me.hellos;
#ifndef NO_NEW_HELLO
            path_greet(me.primary)
#endif
        :: else -> me.has_returned = true
        fi
    :: else
    fi
}

inline connection_end(index)
{
    OURS(index).has_end = false;
    write = (s == 0 && write == FLYING && write_path == index -> FLUSHED : write);
    do
    :: len(WIRE(s, index)) -> WIRE(s, index) ? _, _, _, _, _
    :: else -> break
    od;
    skip
}

inline path_cut(index, new_state)
{
    connection_end(index);
    OURS(index).state = new_state;
    OURS(index).send_hello = false;
    OURS(index).send_welcome = false;
    OURS(index).is_asked = false;
    OURS(index).is_outlived = false;
    OURS(index).stale_hello = me.hellos
}

inline connection_break(index)
{
    me.is_reopening = me.is_reopening || index == me.primary;
    if
    :: OURS(index).state == UP ->
        OURS(index).state = BROKEN;
        OURS(index).stale_hello = me.hellos;
        path_greet(index);
        paths_choose()
    :: else
    fi
}

inline path_lose()
{
    connection_break(p);
    if
    :: here.state == BROKEN -> here.stale_hello = me.hellos; path_greet(p)
    :: else
    fi
}

inline transmit(index, what, third, fourth, fifth)
{
    if
    :: peer.paths[index].has_end -> WIRE(1 - s, index) ! what, me.next_to_arrive, third, fourth, fifth
    :: else
    fi
}

#ifdef NO_POSTED_FENCE
#define POSTED_TRANSFERS(i) false
#else
#define POSTED_TRANSFERS(i) (s == 0 && (write == FLYING || write == FLUSHED) && write_path == i)
#endif

#ifdef NO_BROKEN_FENCE
#define MAY_WRITE(i) POSTED_TRANSFERS(i)
#else
#define MAY_WRITE(i) (POSTED_TRANSFERS(i) || OURS(i).state == BROKEN)
#endif

/* The peer has abandoned the other path. It may have taken a new connection there since, so its word is no fence for
 * our write. A path that we have cut before loses only its connection, on which the peer may have written. If it forgot
 * its hello too, the two sides could go on cutting each other's. */
inline follow_cut()
{
    if
    :: IS_LIVE(1 - p) -> path_cut(1 - p, (MAY_WRITE(1 - p) -> ABANDONED : DOWN))
#if defined(NO_ABANDONED_FENCE)
    :: other.state == ABANDONED -> path_cut(1 - p, DOWN)
#elif defined(NO_RETRY_CUT)
    :: other.state == DOWN
#elif defined(NO_BARE_CUT)
    :: !IS_LIVE(1 - p) -> path_cut(1 - p, other.state)
#endif
    :: else -> connection_end(1 - p)
    fi
}

inline paths_take_hello()
{
    if
    :: serial > here.their_hello ->
        here.their_hello = serial;
        here.their_sent = count;
        if
#ifndef NO_PEER_CUT
        :: flags & BIT(1 - p) -> follow_cut()
#endif
        :: else
        fi
    :: else
    fi;
    here.state = (here.state == DOWN -> UP : here.state);
    paths_choose();
    here.send_welcome = true;
    if
    :: (flags & GREETING_WAITS) && p != me.primary && !OURS(me.primary).is_asked -> path_greet(me.primary)
    :: (flags & GREETING_BROKEN) && KEEPS -> path_greet(me.primary)
    :: else
    fi
}

#ifdef NO_STALE_CHECK
#define IS_FRESH(path) true
#else
#define IS_FRESH(path) (serial > path.stale_hello)
#endif

/* A welcome's `count` is what had been sent before its hello, and `received` is what had arrived. */
inline resume()
{
    found = (BIT(count) - 1) & ~(BIT(me.their_received) - 1) & ~me.missing;
    me.missing = me.missing | found;
    if
    :: found || me.is_reopening ->
        here.stale_hello = me.hellos;
        here.send_hello = here.send_hello && !me.is_reopening;
        me.is_reopening = false;
        me.send_status = true
    :: else
    fi
}

inline paths_take_welcome()
{
    if
    :: here.state != ABANDONED && IS_FRESH(here) ->
        other.state = (other.state == ABANDONED && IS_FRESH(other) -> DOWN : other.state);
        other.is_outlived = other.is_asked && IS_LIVE(1 - p);
        here.is_asked = false;
        here.is_outlived = false;
        here.state = UP;
        paths_choose();
        if
        :: p == me.primary && IS_FRESH(here) -> resume()
        :: else
        fi
    :: else
    fi
}

inline take_records()
{
    me.send_status = true;
#ifndef NO_DUPLICATE_CHECK
    me.held = me.held | (serial >= me.next_to_arrive -> BIT(serial) : 0);
#else
    me.held = me.held | BIT(serial);
#endif
    for (k : 0 .. PACKETS + WRITES - 1) {
        if
        :: k <= me.next_to_arrive && (me.held & BIT(k)) ->
            assert(k == applied);
            applied++;
            me.held = me.held & ~BIT(k);
            me.next_to_arrive++
        :: else
        fi
    }
    skip
}

inline take_flow()
{
    me.their_received = (received > me.their_received -> received : me.their_received);
    me.missing = me.missing & ~(BIT(me.their_received) - 1)
}

inline take()
{
    WIRE(s, p) ? type, received, serial, count, flags;
    take_flow();
    if
    :: type == HELLO -> paths_take_hello()
    :: type == WELCOME -> paths_take_welcome()
    :: type == RECORDS -> take_records()
    :: type == WRITE ->
        assert(!(write == REDONE && peer.their_received >= redo));
        write = (write == FLYING -> LANDED : write)
    :: else
    fi
}

/* An open channel may have no path that is up, and nothing would fence a write on its primary then. */
#ifdef NO_ACTIVE_CHECK
#define MAY_START (!me.is_reopening)
#else
#define MAY_START (!me.is_reopening && HAS_ACTIVE)
#endif

#ifdef NO_FENCE
#define MAY_REDO true
#else
#define MAY_REDO PATHS_ARE_FENCED
#endif

/* It takes the write's error, and then sends greetings, what is missing, new packets and a status. */
inline serve()
{
    if
    :: s == 0 && write == FLUSHED -> connection_break(write_path); write = QUEUED
    :: else
    fi;
    if
    :: s == 0 && write == QUEUED && !me.is_reopening && MAY_REDO -> write = REDONE; made++; redo = made
    :: else
    fi;
    for (k : 0 .. 1) {
        if
        :: OURS(k).send_welcome && MAY_SEND(k) ->
            OURS(k).send_welcome = false;
            transmit(k, WELCOME, OURS(k).their_hello, OURS(k).their_sent, 0)
        :: else
        fi;
        if
        :: OURS(k).send_hello && MAY_SEND(k) ->
            OURS(k).send_hello = false;
            me.hellos++;
            assert(me.hellos < MOST_HELLOS);
            flags = PATHS_ABANDONED | me.is_reopening * GREETING_BROKEN | WAITS * GREETING_WAITS;
            transmit(k, HELLO, me.hellos, me.sent, flags)
        :: else
        fi
    }
    for (k : 0 .. PACKETS + WRITES - 1) {
        if
        :: s == 0 && !me.is_reopening && MAY_SEND(me.primary) &&
           ((me.missing & BIT(k)) || k == me.sent && k < made) ->
            me.missing = me.missing & ~BIT(k);
            me.sent = me.sent + (k == me.sent);
            transmit(me.primary, RECORDS, k, 0, 0)
        :: else
        fi
    }
    if
    :: me.send_status && !me.is_reopening && MAY_SEND(me.primary) ->
        me.send_status = false;
        if
        :: s == 1 -> transmit(me.primary, STATUS, 0, 0, 0)
        :: else /* side 0 has nothing to acknowledge */
        fi
    :: else
    fi
}

#define END(t, i) sides[t].paths[i]
#define HAS_GREETING(t, i) (END(t, i).send_hello || END(t, i).send_welcome)
#define RESTS(i)                                                                                                   \
    (IS_SILENT(i) || len(WIRE(0, i)) + len(WIRE(1, i)) == 0 && END(0, i).has_end == END(1, i).has_end &&           \
                         !HAS_GREETING(0, i) && !HAS_GREETING(1, i))
#define IS_QUIET (RESTS(0) && RESTS(1))

/* This stands for is_due and the keepalive's probe. A hello on a silent path is said once, since more would only queue
 * behind it. And a side does not go on asking while it is time to abandon that path. */
#define IS_PROBED(i) (i == me.primary && (WAITS || me.is_reopening || PATHS_ABANDONED || IDLE && IS_SILENT(i)))
#define IS_WANTED(i)                                                                                               \
    (IS_PROBED(i) || !HAS_ACTIVE || IS_LIVE(1 - i) && OURS(1 - i).is_asked || OURS(i).state == BROKEN ||           \
     OURS(i).state == UP && OURS(i).is_asked || s == 0 && write == FLYING && write_path == i)
#define IS_OUTLIVED(i) (IS_SILENT(i) && OURS(i).is_outlived)
#define IS_DUE(i)                                                                                                  \
    (OURS(i).state != ABANDONED && !(IS_SILENT(i) && OURS(i).is_asked) && !IS_OUTLIVED(1 - i) && IS_WANTED(i))
#define HAS_CHECK (IS_DUE(0) || IS_DUE(1) || PATHS_ABANDONED && !HAS_ACTIVE)
/* The link ends a connection that has stopped moving. That is slow, so it counts only where no path can outlive it. */
#define IS_STUCK (IS_SILENT(p) && here.has_end && here.is_asked && other.state == ABANDONED)

inline paths_check()
{
    for (k : 0 .. 1) {
        OURS(k).state = (OURS(k).state == ABANDONED && !HAS_ACTIVE -> BROKEN : OURS(k).state)
    }
    found = IS_DUE(0) | IS_DUE(1) << 1;
    for (k : 0 .. 1) {
        if
        :: found & BIT(k) -> path_greet(k)
        :: else
        fi
    }
    skip
}

/* This is no part of the protocol. It clears what can no longer matter, so that there are fewer states. Greetings keep
 * their order on a path, so a hello that has yet to be taken is later than `their_hello`. */
#define MAY_BE_WELCOMED(t, i)                                                                                      \
    (WIRE(1 - t, i) ?? [HELLO, _, _, _, _] || END(1 - t, i).send_welcome || WIRE(t, i) ?? [WELCOME, _, _, _, _])

inline forget_end(t, i)
{
    if
    :: MAY_BE_WELCOMED(t, i) || END(t, i).state == ABANDONED && MAY_BE_WELCOMED(t, (1 - i))
    :: else -> END(t, i).stale_hello = 0
    fi;
    END(t, i).is_outlived = END(t, i).is_outlived && (IS_SILENT(i) || silences < SILENCES);
    END(t, i).their_hello = (END(t, i).send_welcome -> END(t, i).their_hello : 0);
    END(t, i).their_sent = (END(t, i).send_welcome -> END(t, i).their_sent : 0)
}

inline forget()
{
    for (k : 0 .. 3) {
        forget_end(k / 2, k % 2)
    }
    write_path = write_path && (write == FLYING || write == FLUSHED);
    me.has_returned = me.has_returned && IS_FIRST_FAULT;
    peer.has_returned = peer.has_returned && IS_FIRST_FAULT
}

/* There is one of these for each side of each path. */
active [4] proctype end_of_path() provided (!adopting || adopting == _pid + 1)
{
    bit s = _pid / 2, p = _pid % 2;
    bool connects;
end:
    do
    :: atomic {
        if
        :: d_step {
            !adopting && s == 0 && here.is_asked && !IS_SILENT(p) && probes < PROBES ->
            probes++;
            path_greet(p)
        }
        :: d_step {
            adopting || !IS_SILENT(p) && len(WIRE(s, p)) ->
            if
            :: replaces -> write = (s == 0 && write == FLYING && write_path == p -> FLUSHED : write); path_lose()
            :: else
            fi;
            adopting = 0;
            replaces = false;
            take()
        }
        :: d_step {
            !adopting && OVERTAKES && !IS_SILENT(p) && WIRE(s, p) ?? [RECORDS, _, _, _, _] ->
            WIRE(s, p) ?? RECORDS, received, serial, _, _;
            take_flow();
            take_records()
        }
        :: d_step {
            !adopting && !IS_SILENT(p) && !here.has_end && HAS_GREETING(s, p) ->
            do
            :: len(WIRE(1 - s, p)) -> WIRE(1 - s, p) ? _, _, _, _, _
            :: else -> break
            od;
            replaces = peer.paths[p].has_end;
            here.has_end = true;
            peer.paths[p].has_end = true;
            connects = true
        }
        :: d_step {
            !adopting && (!IS_SILENT(p) && here.has_end && !peer.paths[p].has_end || IS_QUIET && IS_STUCK) ->
            connection_end(p);
            path_lose()
        }
        :: d_step {
            !adopting && s == 0 && write == FLYING && write_path == p && resets < RESETS ->
            resets++;
            connection_end(p);
            path_lose()
        }
        :: d_step {
            !adopting && IS_OUTLIVED(p) ->
            path_cut(p, ABANDONED);
            paths_choose();
#ifndef NO_NEW_HELLO
            path_greet(me.primary)
#endif
        }
        :: d_step { !adopting && p == 0 && IS_QUIET && HAS_CHECK -> paths_check() }
        :: d_step {
            !adopting && IS_QUIET && here.state == DOWN && !IS_SILENT(p) && retries < RETRIES ->
            retries++;
            path_greet(p)
        }
        :: d_step { !adopting && _pid == 0 && made - (write == REDONE) < PACKETS -> made++ }
        :: d_step {
            !adopting && s == 0 && WRITES && write == UNPOSTED && p == me.primary && MAY_START && MAY_SEND(p) ->
            write = FLYING;
            write_path = p;
            transmit(p, WRITE, 0, 0, 0)
        }
        :: !adopting && HAS_GREETING(s, p) && MAY_SEND(p)
        fi;
        d_step {
            serve();
            forget();
            adopting = (connects -> 2 * (1 - s) + p + 1 : 0);
            connects = false
        }
    }
    od
}

active proctype network() provided (!adopting)
{
end:
    do
    :: d_step { !silent && silences < SILENCES -> silences++; silent = BIT(0) }
    :: d_step { !silent && silences < SILENCES -> silences++; silent = BIT(1) }
    :: d_step { silent -> silent = 0 }
    od
}

/* A side has moved when its primary is up, and no path that it takes to be up is silent. The keepalive may be needed
 * after a second fault or a return to the better path, because a hello of the peer's can bring a path up. */
#define KNOWS_ALL(t) (!(IS_SILENT(0) && END(t, 0).state == UP) && !(IS_SILENT(1) && END(t, 1).state == UP))
#define HAS_MOVED(t) (IS_FIRST_FAULT && KNOWS_ALL(t) && !sides[t].has_returned && END(t, sides[t].primary).state == UP)

active proctype judge() provided (!adopting)
{
    bit s, p;
end:
    do
    :: d_step {
        IS_QUIET ->
        assert(!HAS_MOVED(0) || !sides[0].is_reopening && applied == sides[0].sent);
        assert(!HAS_MOVED(1) || !sides[1].is_reopening);
        found = false;
        for (k : 0 .. 3) {
            s = k / 2;
            p = k % 2;
            found = found || HAS_CHECK || IS_OUTLIVED(p) || IS_STUCK
        }
        for (k : 0 .. 1) {
            s = k;
            assert(found || !me.is_reopening && PATHS_ARE_FENCED && !WAITS && applied == made)
        }
        s = 0;
        p = 0
    }
    od
}
