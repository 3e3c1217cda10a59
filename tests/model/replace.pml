/* Replacing a connection: src/link/fabric/connection.c and src/connection/path.c, whose names it keeps.
 *
 * Two sides connect, at once or in turn. Up to FAULTS times a connection stops moving, or one side cuts it. What was
 * sent on it may still arrive for as long as the other end is open, and each side hears of the fault in its own time.
 *
 * Checked: when a side has a fresh welcome, and so does its puts again, the peer has closed every earlier connection
 * that the side has written on. And both sides end up open on one connection, having made at most MOST between them.
 * Each NO_* takes out one safeguard. */

#define MOST (2 + 3 * FAULTS)
#define BIT(n) (1 << (n))
#define HELLO 1
#define WELCOME 2

typedef side {
    byte current; /* a connection, from 1; or 0 */
    bool is_up;
    byte epoch;
    bool is_open, knows_peer;
    bool send_hello, send_welcome;
    byte hellos, stale_hello, their_hello;
    short ends;   /* a bit for each connection whose end here is open */
    short written /* and for each that it has sent puts on */
};

side sides[2];
byte made, faults;
bit maker[MOST + 1];
byte epochs[MOST + 1];
short accepted, stuck;
chan wires[2 * MOST + 2] = [2] of { byte, byte, byte }; /* to each end: the type, a serial, and the sender's epoch */
hidden byte type, serial, named_epoch, k;

#define me sides[s]
#define peer sides[1 - s]
#define WIRE(c, to) wires[2 * (c) + (to)]
#define IS_GUEST(c) ((me.ends & BIT(c)) && (c) != me.current)
#define MAY_SEND (me.is_up && len(WIRE(me.current, 1 - s)) < 2)
#define HAS_ENDED(c) ((stuck & BIT(c)) || (accepted & BIT(c)) && !(peer.ends & BIT(c)) && len(WIRE(c, s)) == 0)

inline connection_end(which)
{
    me.ends = me.ends & ~BIT(which);
    do
    :: len(WIRE(which, s)) -> WIRE(which, s) ? _, _, _
    :: else -> break
    od;
    skip
}

inline connection_lose()
{
    connection_end(me.current);
    if
    :: me.is_up -> me.is_open = false; me.stale_hello = me.hellos; me.send_hello = true
    :: else
    fi;
    me.current = 0;
    me.is_up = false
}

inline connection_come_up()
{
    me.is_up = true;
    me.epoch = (epochs[me.current] > me.epoch -> epochs[me.current] : me.epoch)
}

inline greet(what, number)
{
    if
    :: (peer.ends & BIT(me.current)) && !(stuck & BIT(me.current)) -> WIRE(me.current, 1 - s) ! what, number, me.epoch
    :: else
    fi
}

#ifdef NO_TIE_BREAK
#define SHOULD_REPLACE(c) !me.is_up
#else
#define SHOULD_REPLACE(c) (!me.is_up || epochs[c] > epochs[me.current] || epochs[c] == epochs[me.current] && maker[c] > maker[me.current])
#endif

inline fabric_adopt(c)
{
#ifndef NO_SIFTING
    for (k : 1 .. MOST) {
        if
        :: k != c && IS_GUEST(k) && epochs[k] <= named_epoch -> connection_end(k)
        :: else
        fi
    }
#endif
    if
    :: IS_GUEST(c) && SHOULD_REPLACE(c) ->
        if
        :: me.current -> connection_lose()
        :: else
        fi;
        me.current = c;
        connection_come_up()
    :: else
    fi
}

inline take_greeting(c)
{
    WIRE(c, s) ? type, serial, named_epoch;
    fabric_adopt(c);
    if
    :: type == HELLO ->
        me.their_hello = (serial > me.their_hello -> serial : me.their_hello);
        me.send_welcome = true;
        if
        :: !me.knows_peer -> me.knows_peer = true; me.is_open = true; me.send_hello = false
        :: else
        fi
    :: type == WELCOME && serial > me.stale_hello && !me.is_open ->
        assert(!(me.written & peer.ends & ~BIT(me.current)));
        me.knows_peer = true;
        me.is_open = true
    :: else
    fi
}

#define CONNECTION(c)                                                                                              \
    :: d_step { c <= made && maker[c] != s && !((accepted | stuck) & BIT(c)) && (peer.ends & BIT(c)) ->            \
                accepted = accepted | BIT(c); me.ends = me.ends | BIT(c) }                                         \
    :: d_step { c <= made && len(WIRE(c, s)) && (c != me.current || me.is_up) -> take_greeting(c) }

active [2] proctype port()
{
    bit s = _pid;
    me.send_hello = true;
end:
    do
    :: d_step {
        !me.current && (me.send_hello || me.send_welcome) ->
        assert(made < MOST);
        made++;
        maker[made] = s;
        epochs[made] = me.epoch + 1;
        me.current = made;
        me.ends = me.ends | BIT(made)
    }
    :: d_step { me.current && !me.is_up && (accepted & BIT(me.current)) -> connection_come_up() }
    :: d_step { MAY_SEND && me.send_welcome -> me.send_welcome = false; greet(WELCOME, me.their_hello) }
    :: d_step { MAY_SEND && !me.send_welcome && me.send_hello -> me.send_hello = false; me.hellos++; greet(HELLO, me.hellos) }
    :: d_step { me.is_open && me.is_up && !(me.written & BIT(me.current)) -> me.written = me.written | BIT(me.current) }
    :: d_step { me.current && HAS_ENDED(me.current) -> connection_lose() }
    :: d_step { faults < FAULTS && me.is_up -> faults++; stuck = stuck | BIT(me.current); connection_lose() }
    CONNECTION(1)
    CONNECTION(2)
    CONNECTION(3)
    CONNECTION(4)
    CONNECTION(5)
#if FAULTS > 1
    CONNECTION(6)
    CONNECTION(7)
    CONNECTION(8)
#endif
    od
}

#define IS_SETTLED (sides[0].is_open && sides[1].is_open && sides[0].is_up && sides[0].current == sides[1].current)

/* When nothing else can move, the keepalive says hello again, and once must be enough. */
active proctype keepalive()
{
    timeout;
    atomic {
        sides[0].send_hello = !sides[0].is_open;
        sides[1].send_hello = !sides[1].is_open
    }
    timeout;
    assert(IS_SETTLED)
}
