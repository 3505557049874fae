// A plugin for survival.cpp. Its formats and strings go away with it.

#include <race.hpp>

// Inline, since GCC gives such a function's statics symbols that keep a plugin loaded.
inline void talk_inline(race_logger *logger, int round) {
    RACE_LOG(logger, RACE_LEVEL_INFO, "plugin", "{} {}", "loaded", round);
    RACE_INFOF(logger, "%s %d", "unloading", round);
}

extern "C" void talk(race_logger *logger, int round) { talk_inline(logger, round); }
