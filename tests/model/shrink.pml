/* The survivors' agreement on who is gone: src/job/shrink.c, whose names it keeps.
 *
 * Ranks enter btl_team_shrink at any time, and up to CRASHES of them die at any step. Notices between two ranks keep
 * their order. Each rank learns of a death in its own time, and never of one that has not happened. What the dead had
 * sent may still arrive, even after that, or never.
 *
 * Checked, when nothing can move any more: every survivor has decided, all the same, and left out none of them.
 *
 * RANKS sizes the run. Each NO_* takes out one safeguard. */

#define UNDECIDED 0 /* `maker` and `reported_to` hold a rank plus one */
#define BIT(member) (1 << (member))
#define FROM_TO(from, to) notices[(from) * RANKS + (to)]

typedef agreement {
    bool has_entered, is_final;
    byte reported_to, maker;
    byte gone, reported;
    byte known /* the deaths that this rank has learnt of */
};

agreement ranks[RANKS];
chan notices[RANKS * RANKS] = [3] of { bool, byte, byte }; /* whether it is a decision, its maker, its bitmap */
byte dead, crashes;
hidden byte member, coordinator, is_decision, maker, bitmap, is_complete;

#define me ranks[self]
#define IS_GONE(member) (me.known & BIT(member))
#define IS_DEAD(member) (dead & BIT(member))

inline send_state(to)
{
    if
    :: IS_DEAD(to)
    :: else -> assert(len(FROM_TO(self, to)) < 3); FROM_TO(self, to) ! me.is_final, me.maker, me.gone
    fi
}

inline find_coordinator()
{
    coordinator = 0;
    do
    :: IS_GONE(coordinator) -> coordinator++
    :: else -> break
    od;
    skip
}

inline finish()
{
    me.is_final = true;
    for (member : 0 .. RANKS - 1) {
        if
        :: (me.reported & BIT(member)) && !IS_GONE(member) -> send_state(member)
        :: else
        fi
    }
    me.reported = 0;
    me.reported_to = 0
}

#ifdef NO_ASKING_AROUND
#define IS_TOLD(member) (member == coordinator)
#else
#define IS_TOLD(member) true
#endif
#define IS_AWAITED(member) \
    (coordinator == self -> member != self && !((me.known | me.reported) & BIT(member)) : member == coordinator)

inline advance()
{
    if
    :: me.has_entered && !me.is_final ->
        find_coordinator();
        is_complete = coordinator == self;
        me.gone = (me.maker == UNDECIDED -> me.gone | me.known : me.gone);
        for (member : 0 .. RANKS - 1) {
            is_complete = is_complete && !IS_AWAITED(member);
            if
            :: IS_AWAITED(member) && IS_TOLD(member) && me.reported_to != coordinator + 1 -> send_state(member)
            :: else
            fi
        }
        me.reported_to = coordinator + 1;
        if
        :: is_complete -> me.maker = self + 1; finish()
        :: else
        fi
    :: else
    fi
}

#ifdef NO_ADOPTION
#define IS_NEWER false
#else
#define IS_NEWER (maker > me.maker)
#endif
#define FROM_COORDINATOR(sender) (is_decision && me.has_entered && sender == coordinator)

inline agreement_take(sender)
{
    FROM_TO(sender, self) ? is_decision, maker, bitmap;
    find_coordinator();
    if
#ifndef NO_REPEAT
    :: me.is_final && !is_decision && !IS_GONE(sender) -> send_state(sender)
#endif
    :: !me.is_final ->
        me.reported = me.reported | BIT(sender);
        if
        :: FROM_COORDINATOR(sender) || IS_NEWER -> me.gone = bitmap; me.maker = maker
        :: else -> me.gone = (me.maker == UNDECIDED -> me.gone | bitmap : me.gone)
        fi;
        if
        :: FROM_COORDINATOR(sender) -> finish()
        :: else -> advance()
        fi
    :: else
    fi
}

inline crash()
{
    crashes++;
    dead = dead | BIT(self);
    me.has_entered = false; me.is_final = false;
    me.reported_to = 0; me.maker = 0; me.gone = 0; me.reported = 0; me.known = 0;
    for (member : 0 .. RANKS - 1) {
        do
        :: len(FROM_TO(member, self)) -> FROM_TO(member, self) ? _, _, _
        :: else -> break
        od
    }
    skip
}

#define HEARS(other)                                                                                         \
    :: d_step { !IS_DEAD(self) && len(FROM_TO(other, self)) -> agreement_take(other) }                       \
    :: d_step { !IS_DEAD(self) && IS_DEAD(other) && len(FROM_TO(other, self)) -> drop_all(other) }           \
    :: d_step { !IS_DEAD(self) && IS_DEAD(other) && !IS_GONE(other) && !me.is_final -> learn(other) }

inline drop_all(sender)
{
    do
    :: len(FROM_TO(sender, self)) -> FROM_TO(sender, self) ? _, _, _
    :: else -> break
    od;
    skip
}

inline learn(other)
{
    me.known = me.known | BIT(other);
    advance()
}

active [RANKS] proctype rank()
{
    byte self = _pid;
end:
    do
    :: d_step { !IS_DEAD(self) && !me.has_entered -> me.has_entered = true; advance() }
    HEARS(0)
    HEARS(1)
    HEARS(2)
#if RANKS > 3
    HEARS(3)
#endif
    od
}

/* Deals the deaths, and then waits for the outcome. */
active proctype fate()
{
    byte self, first;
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
        do
        :: IS_DEAD(first) -> first++
        :: else -> break
        od;
        for (self : first .. RANKS - 1) {
            assert(IS_DEAD(self) || me.is_final && me.gone == ranks[first].gone && !(me.gone & ~dead))
        }
        skip
    }
}
