#include "crew.h"
#include "harness.h"

static void *run_hand(void *data)
{
    struct hand *hand = data;
    hand->work(hand->index);
    return NULL;
}

void start_crew(struct crew *crew, int count, void (*work)(int index))
{
    CHECK(count <= MAX_CREW);
    crew->count = count;
    for (int i = 0; i < count; i++) {
        crew->hands[i] = (struct hand){.work = work, .index = i};
        CHECK_EQ(pthread_create(&crew->hands[i].thread, NULL, run_hand, &crew->hands[i]), 0);
    }
}

void join_crew(struct crew *crew)
{
    for (int i = 0; i < crew->count; i++)
        CHECK_EQ(pthread_join(crew->hands[i].thread, NULL), 0);
}

void run_crew(int count, void (*work)(int index))
{
    struct crew crew;
    start_crew(&crew, count, work);
    join_crew(&crew);
}
