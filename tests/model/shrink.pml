/* The agreement on who is gone: src/job/agreement.c, deaths.c and ledger.c, whose names it keeps.
 *
 * Up to CRASHES ranks die at any step. Notices between two ranks keep their order, and carry all that their sender
 * knows. A rank gives up, each in its own time, the dead, those that have given it up, with SPLITS all across a split,
 * and up to MISTAKES times any other: that is a time-out, or a cut of one way or one pair. It reads nothing from them
 * afterwards, so their notices may or may not arrive.
 *
 * With neither, ranks enter btl_team_shrink at any time, and see a death as they give the rank up. With either,
 * any rank may witness a death later, even one that the dead rank had given up, and a refusal may come before it does.
 * The outcast's pause and shrink_minority are left out.
 *
 * Checked: all ranks that ever decide, living or dead, decide the same. When nothing can move any more, every survivor
 * has an outcome. If no living rank was given up, that is a decision which leaves out no survivor.
 *
 * RANKS sizes the run. Each NO_* takes out one safeguard. */

#define NOBODY 0 /* `coordinator` holds a rank plus one */
#define BIT(member) (1 << (member))
#define ALL (BIT(RANKS) - 1)
#define COUNT(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1))
#define LOWEST(set) ((set) & -(set))
#define FROM_TO(from, to) notices[(from) * RANKS + (to)]
#define ROOM 3
#define LOSES_LIVING (MISTAKES || SPLITS)

#define OPEN 0
#define REPORT 1
#define PROPOSAL 2
#define ACCEPTANCE 3
#define DECISION 4
#define REFUSAL 5

typedef agreement {
    bool has_entered, has_proposal;
    byte outcome, coordinator, round;
    byte gone, asked, answered;
    byte lost, known_dead
};

agreement ranks[RANKS];
/* A notice has its kind, bitmap and round, and its sender's `lost` and `known_dead`. */
chan notices[RANKS * RANKS] = [ROOM] of { byte, byte, byte, byte, byte };
byte ledger[RANKS]; /* whom each rank had given up when it last accepted */
byte dead, crashes, mistakes, side;
byte decided; /* the members of the first team that a rank came out with */
hidden byte member, leader, kind, bitmap, its_round, its_lost, its_dead;

#define me ranks[self]
#define IS_GONE(member) (me.lost & BIT(member))
#define IS_DEAD(member) (dead & BIT(member))
#define PRESENT (ALL & ~me.lost)
#define ACROSS (side & BIT(self) -> ALL & ~side : side)
#define SILENT (me.lost & ~me.known_dead)

#if defined(NO_MAJORITY)
#define IS_MAJORITY true
#elif defined(NO_TIE_BREAK)
#define IS_MAJORITY (COUNT(PRESENT) >= COUNT(SILENT))
#else
#define IS_MAJORITY \
    (COUNT(PRESENT) > COUNT(SILENT) || COUNT(PRESENT) == COUNT(SILENT) && (LOWEST(ALL & ~me.known_dead) & PRESENT))
#endif

#if defined(NO_ACCEPTANCE)
#define IS_ACCEPTED true
#elif defined(NO_NEW_ROUND)
#define IS_ACCEPTED (me.round > 0)
#else
#define IS_ACCEPTED (me.round == 1 + COUNT(me.lost))
#endif

inline send_state(to, what)
{
    if
    :: IS_DEAD(to) || (ranks[to].lost & BIT(self))
    :: else ->
        assert(len(FROM_TO(self, to)) < ROOM);
        FROM_TO(self, to) ! what, me.gone, me.round, me.lost, me.known_dead
    fi
}

inline drop_all(from, to)
{
    do
    :: len(FROM_TO(from, to)) -> FROM_TO(from, to) ? _, _, _, _, _
    :: else -> break
    od;
    skip
}

inline give_up(set)
{
    me.lost = me.lost | (set) & ~BIT(self);
    for (member : 0 .. RANKS - 1) {
        if
        :: IS_GONE(member) -> drop_all(member, self)
        :: else
        fi
    }
    me.asked = me.asked & ~me.lost;
    me.answered = me.answered & ~me.lost
}

inline finish(how)
{
    me.outcome = how;
    if
    :: how == DECISION ->
        assert(!decided || decided == (ALL & ~me.gone));
        decided = ALL & ~me.gone
    :: else
    fi;
    me.round = 0; me.has_proposal = false; me.asked = 0; me.answered = 0;
    for (member : 0 .. RANKS - 1) {
        if
        :: me.coordinator == self + 1 && member != self && !IS_GONE(member) -> send_state(member, me.outcome)
        :: else
        fi
    }
    me.coordinator = NOBODY
}

inline ask(to, what)
{
    if
    :: !(me.asked & BIT(to)) -> send_state(to, what); me.asked = me.asked | BIT(to)
    :: else
    fi
}

inline ledgers_write()
{
#if LOSES_LIVING && !defined(NO_LEDGER)
    ledger[self] = ledger[self] | SILENT
#else
    skip
#endif
}

#ifdef NO_ASKING_AROUND
#define IS_ASKED (me.round > 0)
#else
#define IS_ASKED true
#endif
#ifdef NO_ADOPTION
#define REPEATS_PROPOSAL (me.round > 0)
#else
#define REPEATS_PROPOSAL me.has_proposal
#endif
#define AWAITED (PRESENT & ~me.answered & ~BIT(self))

inline lead()
{
    do
    :: AWAITED ->
        for (member : 0 .. RANKS - 1) {
            if
            :: (AWAITED & BIT(member)) && IS_ASKED -> ask(member, (me.round -> PROPOSAL : REPORT))
            :: else
            fi
        }
        break
    :: !AWAITED && !IS_MAJORITY -> break
    :: !AWAITED && IS_MAJORITY ->
        me.gone = (REPEATS_PROPOSAL -> me.gone : me.lost);
        me.has_proposal = true;
        ledgers_write();
        if
        :: IS_ACCEPTED -> finish(DECISION); break
        :: else -> me.round = 1 + COUNT(me.lost); me.asked = 0; me.answered = 0
        fi
    od;
    skip
}

inline advance()
{
    if
    :: me.has_entered && me.outcome == OPEN ->
        leader = 0;
        do
        :: IS_GONE(leader) -> leader++
        :: else -> break
        od;
        if
        :: me.coordinator != leader + 1 -> me.coordinator = leader + 1; me.round = 0; me.asked = 0
        :: else
        fi;
        if
        :: leader == self -> lead()
        :: leader != self && me.round && !me.asked -> ledgers_write(); ask(leader, ACCEPTANCE)
        :: else -> ask(leader, REPORT)
        fi
    :: else
    fi
}

inline agreement_take(sender)
{
    FROM_TO(sender, self) ? kind, bitmap, its_round, its_lost, its_dead;
    me.known_dead = me.known_dead | its_dead;
    give_up(its_lost);
    if
#ifndef NO_REPEAT
    :: me.outcome != OPEN && (kind == REPORT || kind == PROPOSAL) -> send_state(sender, me.outcome)
#endif
    :: me.outcome == OPEN ->
        if
        :: kind == PROPOSAL || kind == DECISION -> me.gone = bitmap; me.has_proposal = true
        :: else
        fi;
        if
        :: kind == REPORT && sender > self && (!me.round || me.coordinator != self + 1) ||
           kind == ACCEPTANCE && its_round == me.round -> me.answered = me.answered | BIT(sender)
        :: kind == PROPOSAL -> me.coordinator = sender + 1; me.round = its_round; me.asked = 0; me.answered = 0
        :: kind >= DECISION -> finish(kind)
        :: else
        fi;
        advance()
    :: else
    fi
}

inline crash()
{
    crashes++;
    dead = dead | BIT(self);
    me.has_entered = false; me.outcome = OPEN; me.coordinator = NOBODY; me.has_proposal = false; me.round = 0;
    me.gone = 0; me.asked = 0; me.answered = 0; me.lost = 0; me.known_dead = 0;
    for (member : 0 .. RANKS - 1) {
        drop_all(member, self)
    }
    skip
}

inline lose(other)
{
#if !LOSES_LIVING
    me.known_dead = me.known_dead | dead & BIT(other);
#endif
    its_lost = ACROSS;
    its_lost = (its_lost & BIT(other) -> its_lost : BIT(other));
    give_up(its_lost);
    advance()
}

inline witness(other)
{
    me.known_dead = me.known_dead | BIT(other);
    give_up(ledger[other]);
    advance()
}

#define IS_WAITING (me.has_entered && me.outcome == OPEN)
#define IS_OUT_OF_REACH(other) (IS_DEAD(other) || (ranks[other].lost & BIT(self)) || (ACROSS & BIT(other)))
#define MAY_LOSE(other) (IS_WAITING && other != self && !IS_GONE(other))
#define MAY_WITNESS(other) (IS_DEAD(other) && (SILENT & BIT(other)) && !(ledger[other] & BIT(self)))
#define HEARS(other)                                                                                              \
    :: d_step { len(FROM_TO(other, self)) -> agreement_take(other) }                                              \
    :: d_step { MAY_LOSE(other) && IS_OUT_OF_REACH(other) -> lose(other) }                                        \
    :: d_step { MAY_LOSE(other) && !IS_OUT_OF_REACH(other) && mistakes < MISTAKES -> mistakes++; lose(other) }    \
    :: d_step { IS_WAITING && MAY_WITNESS(other) -> witness(other) }

proctype rank(byte self)
{
end:
    do
    :: d_step { !IS_DEAD(self) && !me.has_entered -> me.has_entered = true; advance() }
    :: d_step { IS_WAITING && me.coordinator == self + 1 && !AWAITED && !IS_MAJORITY -> finish(REFUSAL) }
    HEARS(0)
    HEARS(1)
    HEARS(2)
#if RANKS > 3
    HEARS(3)
#endif
    od
}

/* Deals the split and the deaths, and then waits for the outcome. */
init
{
    byte self;
    atomic {
#if SPLITS
        select (side : 1 .. BIT(RANKS - 1) - 1);
#endif
        for (self : 0 .. RANKS - 1) {
#if LOSES_LIVING
            d_step { me.has_entered = true; advance() };
#endif
            run rank(self)
        }
        self = 0
    }
    do
    :: atomic {
        crashes < CRASHES ->
        select (self : 0 .. RANKS - 1);
        if
        :: !IS_DEAD(self) -> d_step { crash() }
        :: else
        fi;
        self = 0
    }
    :: break
    od;
    timeout;
    d_step {
        for (self : 0 .. RANKS - 1) {
            assert(IS_DEAD(self) || me.outcome != OPEN);
            assert(IS_DEAD(self) || LOSES_LIVING || me.outcome == DECISION && !(me.gone & ~dead))
        }
        skip
    }
}
