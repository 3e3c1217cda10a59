/* A channel over connections that break: src/connection/connection.c, src/channel/resend.c and receive.c, whose names
 * it keeps.
 *
 * Two sides share one lane whose acknowledgements mean "applied", so a packet may have arrived and be unacknowledged.
 * The link delivers in any order. A reset drops any of the packets that are on their way, in both directions, and each
 * side may hear of it at any later time, or never. Counts do not wrap, and nobody closes or gives up.
 *
 * Checked: records are applied once and in order, and never exceed their credits. A packet is sent again only if one
 * was lost or overtaken, and never twice on the word of hellos from the same time. After the last reset, the keepalive
 * needs at most MOST_ROUNDS rounds until both sides are open and all is applied and acknowledged.
 *
 * Side 0 sends FORTH packets and side 1 BACK, with WINDOW credits; if both send, both may say the first hello. The link
 * holds ROOM packets each way, 2 or 3, and then says -EAGAIN. It makes up to RESETS resets and DUPLICATES duplicates,
 * and the keepalive up to PROBES probes while things still move. With PROMPT a side reads, answers and hears of a
 * reset at once if at all, which keeps the larger runs small. Each NO_* takes out one safeguard. */

#define MOST_ROUNDS 2
#define MOST_HELLOS 15
#define PACKETS(s) (s == 0 -> FORTH : BACK)
#define BIT(n) (1 << (n))

#define UNUSED 0 /* there is no channel yet */
#define OPENING 1
#define REOPENING 2
#define OPEN 3

/* A packet is a number with fields of four bits. */
#define RECORDS 1
#define STATUS 2
#define HELLO 3
#define WELCOME 4
#define FIELD(n) (packet >> 4 * (n) & 15)
#define TYPE FIELD(0)
#define RECEIVED FIELD(1)
#define LIMIT FIELD(2)
#define SEQUENCE FIELD(3) /* of records */
#define SERIAL FIELD(3)   /* of a greeting */
#define SENT FIELD(4)
#define ARRIVED FIELD(5) /* in a welcome */
#define BROKEN FIELD(5)  /* in a hello */
#define NAMES_CHANNEL FIELD(6)

typedef side {
    byte state;
    byte hellos, stale_hello, their_hello, their_sent;
    bool send_hello, send_welcome, send_status;

    byte sent, their_received, their_limit; /* the packets from their_received up to sent are kept */
    byte missing;                           /* a bit for each packet */
    byte next_to_arrive, next_to_read;
    byte held; /* a bit for each packet */

    int inbound[ROOM]; /* sorted, with the free places last, so that equal sets are equal states */
    bool may_notice;   /* a reset, of which the link has yet to tell */
    byte hellos_before[FORTH] /* for the checks: the hellos said when each packet left, or was last missed */
};

side sides[2];
byte resets, duplicates, probes, rounds;
bool is_calm;   /* no reset comes before the keepalive's next round */
bool overtaken; /* a hello has overtaken records, before any reset */
hidden int packet, swap;
hidden short k, found;

#define me sides[s]
#define peer sides[1 - s]
#define HAS_ROOM (peer.inbound[ROOM - 1] == 0)
#define KEEPS (me.their_received < me.sent)
#ifdef NO_CREDIT_CHECK
#define MAY_SEND (me.state == OPEN && me.sent < PACKETS(s))
#else
#define MAY_SEND (me.state == OPEN && me.sent < PACKETS(s) && me.sent != me.their_limit)
#endif
#define IS_DONE(s) (sides[s].state == OPEN && sides[s].their_received == PACKETS(s))

#define AT(to, place) sides[to].inbound[place]

inline order(to, place)
{
    swap = AT(to, place);
    AT(to, place) = (swap < AT(to, place + 1) -> AT(to, place + 1) : swap);
    AT(to, place + 1) = (swap < AT(to, place + 1) -> swap : AT(to, place + 1))
}

inline sort(to)
{
    order(to, 0);
#if ROOM > 2
    order(to, 1);
    order(to, 0)
#endif
}

inline transmit(type, third, fourth, fifth)
{
    peer.inbound[ROOM - 1] = type | me.next_to_read << 4 | (me.next_to_read + WINDOW) << 8 | (third) << 12 |
                             (fourth) << 16 | (fifth) << 20 | (me.state != OPENING) << 24;
    me.send_status = false;
    sort(1 - s)
}

inline transmit_next()
{
    me.hellos_before[me.sent] = me.hellos;
    transmit(RECORDS, me.sent, 0, 0);
    me.sent++
}

#ifdef NO_ARRIVED_COUNT
#define REPORTED me.next_to_read
#else
#define REPORTED me.next_to_arrive
#endif
#define HAS_PENDING (me.send_welcome || me.send_hello || me.state == OPEN && (me.missing || me.send_status))

/* Greetings, then what is missing, then a status, as far as the link takes them. */
inline serve()
{
    do
    :: !HAS_ROOM || !HAS_PENDING -> break
    :: HAS_ROOM && me.send_welcome ->
        me.send_welcome = false;
        transmit(WELCOME, me.their_hello, me.their_sent, REPORTED)
    :: HAS_ROOM && !me.send_welcome && me.send_hello ->
        me.send_hello = false;
        me.hellos++;
        assert(me.hellos < MOST_HELLOS);
        transmit(HELLO, me.hellos, me.sent, me.state == REOPENING)
    :: HAS_ROOM && !me.send_welcome && !me.send_hello && me.state == OPEN && me.missing ->
        k = 0;
        do
        :: me.missing & BIT(k) -> break
        :: else -> k++
        od;
        me.missing = me.missing & ~BIT(k);
        transmit(RECORDS, k, 0, 0)
    :: else -> transmit(STATUS, 0, 0, 0)
    od;
    skip
}

inline take_flow()
{
    me.their_limit = (LIMIT > me.their_limit -> LIMIT : me.their_limit);
    do
    :: me.their_received < RECEIVED ->
        assert(me.their_received < peer.next_to_read);
        me.missing = me.missing & ~BIT(me.their_received);
        me.hellos_before[me.their_received] = 0;
        me.their_received++
    :: else -> break
    od;
    skip
}

inline take_records()
{
    assert(SEQUENCE < me.next_to_read + WINDOW);
    me.send_status = true;
    if
#ifndef NO_DUPLICATE_CHECK
    :: SEQUENCE < me.next_to_arrive
#endif
    :: else -> me.held = me.held | BIT(SEQUENCE)
    fi;
    do
    :: me.held & BIT(me.next_to_arrive) -> me.next_to_arrive++
    :: else -> break
    od;
    skip
}

/* Whether the first of the held packets has its turn. */
#define MAY_READ (me.held & (BIT(me.next_to_read + 1) - 1))

inline read_held()
{
    assert((me.held & -me.held) == BIT(me.next_to_read));
    me.held = me.held & ~BIT(me.next_to_read);
    me.next_to_read++;
    me.send_status = true
}

inline become_open()
{
    me.state = OPEN;
    me.send_hello = false
}

inline take_hello()
{
    for (k : 0 .. ROOM - 1) {
        overtaken = !resets && (overtaken || (me.inbound[k] & 15) == RECORDS)
    }
    if
    :: !NAMES_CHANNEL && me.state <= OPENING -> become_open()
    :: else
    fi;
    if
    :: SERIAL > me.their_hello -> me.their_hello = SERIAL; me.their_sent = SENT
    :: else
    fi;
    me.send_welcome = true;
    me.send_hello = me.send_hello || BROKEN && KEEPS
}

#ifdef NO_SENT_COUNT
#define SENT_BEFORE me.sent
#else
#define SENT_BEFORE SENT
#endif

inline resume()
{
    found = 0;
    for (k : me.their_received .. me.sent - 1) {
        if
        :: k >= ARRIVED && k < SENT_BEFORE && !(me.missing & BIT(k)) ->
            assert(resets || overtaken);
            assert(SERIAL > me.hellos_before[k]);
            me.hellos_before[k] = me.hellos;
            me.missing = me.missing | BIT(k);
            found++
        :: else
        fi
    }
    if
    :: found || me.state == REOPENING ->
        me.stale_hello = me.hellos;
        me.send_status = true;
        if
        :: me.state == REOPENING -> become_open()
        :: else
        fi
    :: else
    fi
}

inline take_welcome()
{
    if
    :: me.state == OPENING -> become_open()
#ifndef NO_STALE_CHECK
    :: me.state != OPENING && SERIAL <= me.stale_hello
#endif
    :: else -> resume()
    fi
}

inline deliver(place, stays)
{
    packet = me.inbound[place];
    me.inbound[place] = (stays -> packet : 0);
    sort(s);
    if
    :: TYPE != HELLO && !NAMES_CHANNEL /* the answer to a probe that overtook the first welcome */
    :: else ->
        take_flow();
        if
        :: TYPE == RECORDS -> take_records()
        :: TYPE == HELLO -> take_hello()
        :: TYPE == WELCOME -> take_welcome()
        :: else
        fi
    fi
}

inline connection_break()
{
    me.may_notice = false;
    if
    :: me.state == OPEN -> me.stale_hello = me.hellos; me.state = REOPENING; me.send_hello = true
    :: else
    fi
}

/* Why the keepalive says hello: the channel is not open, a packet is overdue, or one waits for credit. */
#ifdef NO_HELLO_AGAIN
#define IS_CLOSED(s) false
#else
#define IS_CLOSED(s) (sides[s].state == OPENING || sides[s].state == REOPENING)
#endif
#ifdef NO_OVERDUE_PROBE
#define IS_OVERDUE(s) false
#else
#define IS_OVERDUE(s) (sides[s].their_received < sides[s].sent)
#endif
#define IS_URGENT(s) (IS_CLOSED(s) || sides[s].state == OPEN && (IS_OVERDUE(s) || sides[s].sent < PACKETS(s)))

#ifdef PROMPT
inline end_turn()
{
    do
    :: MAY_READ -> read_held()
    :: else -> break
    od;
    serve()
}
#define END_TURN end_turn()
#define IS_FREE (!sides[0].may_notice && !sides[1].may_notice)
#else
#define END_TURN skip
#define IS_FREE true
#endif

#define ARRIVES(place)                                                                \
    :: d_step { IS_FREE && me.inbound[place] -> deliver(place, false); END_TURN }     \
    :: d_step { me.inbound[place] && duplicates < DUPLICATES -> duplicates++; deliver(place, true); END_TURN }

active [2] proctype worker()
{
    bit s = _pid;
end:
    do
    :: d_step { me.state == UNUSED && PACKETS(s) > 0 -> me.state = OPENING; me.send_hello = true; END_TURN }
    :: d_step { IS_FREE && HAS_ROOM && MAY_SEND -> transmit_next() }
    :: d_step { IS_FREE && HAS_ROOM && HAS_PENDING -> serve() }
    :: d_step { MAY_READ -> read_held() }
    :: d_step { me.may_notice -> connection_break(); END_TURN }
    :: d_step { probes < PROBES && IS_URGENT(s) -> probes++; me.send_hello = true; END_TURN }
    ARRIVES(0)
    ARRIVES(1)
#if ROOM > 2
    ARRIVES(2)
#endif
    od
}

#define IS_QUIET (!sides[0].inbound[0] && !sides[1].inbound[0])

active proctype link()
{
    byte place;
end:
    do
    :: atomic {
        resets < RESETS && !is_calm ->
        resets++;
        overtaken = false;
        rounds = 0;
        for (place : 0 .. 2 * ROOM - 1) {
            if
            :: AT(place / ROOM, place % ROOM) -> AT(place / ROOM, place % ROOM) = 0
            :: true
            fi
        }
        for (place : 0 .. 1) {
            if
            :: sides[place].state != UNUSED -> sides[place].may_notice = true
            :: true
            fi
        }
        d_step { sort(0); sort(1); place = 0 }
    }
    :: resets < RESETS && !is_calm && IS_QUIET -> is_calm = true
    od
}

/* When nothing else can move, time passes. */
active proctype keepalive()
{
end:
    do
    :: atomic {
        timeout && !(IS_DONE(0) && IS_DONE(1)) ->
        rounds++;
        is_calm = false;
        assert(rounds <= MOST_ROUNDS);
        sides[0].send_hello = IS_URGENT(0);
        sides[1].send_hello = IS_URGENT(1)
    }
    od
}
