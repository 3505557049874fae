#include <race.h>

int main(void) {
    race_logger *logger;
    if (race_open("log", NULL, &logger) != RACE_OK) return 1;
    RACE_INFOF(logger, "valve %d is at %.1f bar", 3, 2.5);
    return race_close(logger) != RACE_OK;
}
