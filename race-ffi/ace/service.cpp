// librace_ace.so: records the messages of an unmodified ACE program, as a service that svc.conf
// names or as a preloaded library. Like the headers it is C++98, for the sake of older ACEs.

#include <cstdlib>

#include "ace/ARGV.h"
#include "ace/Object_Manager.h"
#include "ace/Service_Config.h"
#include "ace/Service_Object.h"

#include "arguments.hpp"

namespace {

/// Both routes share it. It is never destroyed, because static destructors still log.
race::ace::Backend &backend() {
    static race::ace::Backend *const instance = new race::ace::Backend;
    return *instance;
}

const char *environment(const char *name) {
    const char *const value = secure_getenv(name);
    return value ? value : "";
}

int start(int argc, ACE_TCHAR *argv[], bool lazy) {
    race::ace::Settings settings(environment("RACE_DIR"));
    settings.lazy = lazy;
    std::string problem = race::ace::parse_arguments(argc, argv, settings);
    if (problem.empty() && backend().start(settings) != RACE_OK) problem = race_last_error();
    if (problem.empty()) return 0;
    ACE_ERROR_RETURN((LM_ERROR, ACE_TEXT("RACE is not recording: %C\n"), problem.c_str()), -1);
}

int stop() {
    if (backend().stop() == RACE_OK) return 0;
    ACE_ERROR_RETURN((LM_ERROR, ACE_TEXT("RACE could not close its log: %C\n"), race_last_error()), -1);
}

void stop_at_exit() { stop(); }

/// The preloaded route. It opens the log lazily: the program may yet close every descriptor, and
/// the shells and tools that it starts inherit LD_PRELOAD but never log.
__attribute__((constructor)) void start_from_environment() {
    if (!*environment("RACE_DIR")) return;
    ACE_ARGV arguments(ACE_TEXT_CHAR_TO_TCHAR(environment("RACE_ARGS")));
    // This is the last hook of ACE's shutdown, after the fini() of every service.
    if (start(arguments.argc(), arguments.argv(), true) == 0) ACE_OS_Object_Manager::instance()->at_exit(stop_at_exit);
}

void reattach(void *, void *) { backend().reattach(); }

/// This library is finalized just before libACE, and the hook that is registered last runs first.
__attribute__((destructor)) void outlast_ace() {
    if (!ACE_Object_Manager::shutting_down()) ACE_Object_Manager::at_exit(&backend(), reattach, 0);
}

} // namespace

class Race_Service : public ACE_Service_Object {
public:
    virtual int init(int argc, ACE_TCHAR *argv[]) { return start(argc, argv, false); }
    virtual int fini() { return stop(); }
};

#define Race_Export __attribute__((visibility("default")))
ACE_FACTORY_DEFINE(Race, Race_Service)
