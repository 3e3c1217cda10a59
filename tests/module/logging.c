/* What log_level=error prints. */
#include "support/notes.h"
#include "support/output.h"
#include "support/shell.h"
#include "support/victim.h"

RANKS_TEST(unit_logging, prints_a_failed_call, .ranks = 1, .params = "log_level=error")
{
    catch_output();
    CHECK_EQ(btl_send(me.context, me.next, BTL_TAGS, "", 0, 0), -EINVAL);
    const char *log = caught_output();
    CHECK_CONTAINS(log, "error: ");
    CHECK_CONTAINS(log, btl_last_error());
}

RANKS_TEST(logging, prints_a_lost_peer, .rank_params = {"log_level=error"}, .victims = RANK_BIT(1))
{
    struct errors *errors = record_errors();
    warm_up();
    quiet_barrier();
    if (me.rank == 1)
        sleep_for_ever();
    catch_output();
    MUST(btl_expect(me.context, me.next, 1));
    kill_rank(1);
    UNTIL(errors->count);
    const char *log = caught_output();
    CHECK_CONTAINS(log, "error: ");
    CHECK_CONTAINS(log, "proc 1");
}

RANKS_TEST(logging, is_silent_about_back_pressure_and_goodbyes, .params = "log_level=error " SMALLEST_POOLS)
{
    enum { NOTES = 200 };
    struct inbox *inbox = open_inbox();
    catch_output();
    send_notes(&(struct stream){me.context, me.next, .size = KIB}, NOTES);
    MUST(btl_flush(me.context, NULL));
    UNTIL(inbox->total == NOTES);
    barrier();
    MUST(close_module());
    const char *log = caught_output();
    CHECK_THAT(!*log, "it printed: %s", log);
}
