/* The log's handler, the warning for stray variables, and the version. */
#include "base/log.h"
#include "support/harness.h"
#include "support/output.h"
#include "support/shell.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char heard[4096];

static void note_warning(enum btl_log_level level, const char *text, void *data)
{
    CHECK(data == heard && level <= BTL_LOG_WARN && !strchr(text, '\n'));
    if (level == BTL_LOG_WARN)
        snprintf(heard + strlen(heard), sizeof heard - strlen(heard), "%.200s\n", text);
}

RANKS_TEST(unit_log, a_handler_hears_of_stray_variables_with_the_nearest_name, BARE_PROCESS)
{
    char longest[1000] = "BTL_";
    memset(longest + 4, 'X', sizeof longest - 5);
    const char *const strays[] = {"BTL_PEER_TIMOUT", "BTL_credits", "BTL_RECEIVER", "BTL_", longest};
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        setenv(strays[i], "1", 1);
    setenv("BTL_BACKLOG", "8", 1);
    setenv("NOT_BTL_BACKLOGS", "8", 1);
    catch_output();
    btl_set_log_handler(note_warning, heard);
    open_module("log_level=error");
    MUST(close_module());
    CHECK_EQ(heard[0], 0);
    open_module("log_level=warn");
    MUST(close_module());
    CHECK_EQ(caught_output()[0], 0);
    CHECK_CONTAINS(heard, "BTL_PEER_TIMOUT matches no parameter; the nearest is BTL_PEER_TIMEOUT\n");
    CHECK_CONTAINS(heard, "BTL_credits matches no parameter; the nearest is BTL_CREDITS\n");
    CHECK_CONTAINS(heard, "BTL_RECEIVER matches no parameter; the nearest is BTL_RECEIVERS\n");
    CHECK(strstr(heard, "BTL_ matches") && strstr(heard, "BTL_XXX") && !strstr(heard, "BACKLOG matches") &&
          !strstr(heard, "BACKLOGS"));

    heard[0] = 0;
    catch_output();
    btl_set_log_handler(NULL, NULL);
    open_module("log_level=warn");
    CHECK_CONTAINS(caught_output(), "BTL_PEER_TIMOUT");
    CHECK_EQ(heard[0], 0);
}

static atomic_bool has_begun, has_ended;

static void linger(enum btl_log_level level, const char *text, void *data)
{
    (void)level, (void)text, (void)data;
    has_begun = true;
    usleep(30000);
    has_ended = true;
}

static void *log_a_line(void *data)
{
    log_print(LOG_ERROR, "a line");
    return data;
}

RANKS_TEST(unit_log, setting_a_handler_waits_for_the_earlier_one, BARE_PROCESS)
{
    pthread_t thread;
    log_set_level(LOG_ERROR);
    btl_set_log_handler(linger, NULL);
    CHECK_EQ(pthread_create(&thread, NULL, log_a_line, NULL), 0);
    QUIETLY_UNTIL(has_begun);
    btl_set_log_handler(NULL, NULL);
    CHECK(has_ended);
    pthread_join(thread, NULL);
}

RANKS_TEST(unit_version, is_that_of_the_headers, BARE_PROCESS)
{
    CHECK_EQ(btl_version(), BTL_VERSION_NUMBER);
    CHECK_EQ(btl_version() / 100 % 100, BTL_VERSION_MINOR);
}
