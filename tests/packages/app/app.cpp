#include <race.hpp>

int main() {
    race::Logger logger("log");
    RACE_INFO(logger, "valve {} is at {:.1f} bar", 3, 2.5);
    logger.check_failure();
    logger.close();
}
