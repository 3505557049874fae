// An ACE program that knows nothing of RACE.
//
//     unaware SCENARIO [the Service Configurator's arguments]

#include <cstdio>
#include <cstdlib>
#include <string>

#include "ace/ACE.h"
#include "ace/Atomic_Op.h"
#include "ace/Log_Category.h"
#include "ace/Log_Msg.h"
#include "ace/OS_NS_signal.h"
#include "ace/OS_NS_sys_wait.h"
#include "ace/OS_NS_unistd.h"
#include "ace/Object_Manager.h"
#include "ace/Service_Config.h"
#include "ace/Task.h"

namespace {

class Workers : public ACE_Task_Base {
public:
    Workers() : hired_(0) {}

    virtual int svc() {
        const int worker = hired_++;
        for (int step = 0; step < 1000; ++step) ACE_DEBUG((LM_DEBUG, "worker %d step %d\n", worker, step));
        return 0;
    }

private:
    ACE_Atomic_Op<ACE_Thread_Mutex, int> hired_;
};

/// The processes that a daemon leaves behind do no work, and say no farewell.
bool has_worked = false;

struct Farewell {
    ~Farewell() {
        if (has_worked) ACE_DEBUG((LM_SHUTDOWN, "static destructor\n"));
    }
} farewell;

extern "C" void exit_hook(void *, void *) {
    if (has_worked) ACE_DEBUG((LM_SHUTDOWN, "exit hook\n"));
}

void work() {
    Workers workers;
    workers.activate(THR_NEW_LWP | THR_JOINABLE, 4);
    workers.wait();
    ACE_Log_Category orders("orders");
    orders.per_thr_obj()->log(LM_WARNING, "late delivery\n");
    has_worked = true;
}

int fork_a_worker() {
    const pid_t child = ACE_OS::fork();
    if (child == 0) {
        ACE_DEBUG((LM_INFO, "in the child\n"));
        std::exit(0);
    }
    int status = -1;
    ACE_OS::waitpid(child, &status);
    for (int step = 0; step < 50; ++step) ACE_DEBUG((LM_INFO, "%d in the parent\n", step));
    std::printf("%d\n", static_cast<int>(child));
    return status == 0 ? 0 : 1;
}

/// The process that a daemon was started as, or 0.
pid_t founder = 0;

} // namespace

/// A daemon tries for its parent's log for a second, and sleeps here between attempts. On a busy
/// machine the parent may take longer to exit, so the sleep lasts until it has.
extern "C" int usleep(useconds_t microseconds) {
    do ACE_OS::sleep(ACE_Time_Value(0, microseconds));
    while (founder && founder != getpid() && ACE_OS::kill(founder, 0) == 0);
    return 0;
}

int ACE_TMAIN(int argc, ACE_TCHAR *argv[]) {
    const std::string scenario = argv[1];
    if (argc > 2 && ACE_Service_Config::open(argc - 1, argv + 1) != 0) return 1;
    ACE_Object_Manager::at_exit(&farewell, exit_hook, 0);
    if (scenario == "close-descriptors")
        for (int descriptor = 3; descriptor < 256; ++descriptor) ACE_OS::close(descriptor);
    ACE_DEBUG((LM_STARTUP, "started\n"));

    if (scenario == "fork") return fork_a_worker();
    if (scenario == "daemon") {
        founder = getpid();
        ACE::daemonize("/", true);
    }
    if (scenario == "reopen") ACE_LOG_MSG->open("unaware", ACE_Log_Msg::STDERR);
    if (scenario == "shell" && std::system("true") != 0) return 1;
    work();
    if (scenario == "abort") {
        ACE_ERROR((LM_CRITICAL, "last words\n"));
        std::abort();
    }
    return 0;
}
