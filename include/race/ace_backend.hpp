// The ACE_Log_Msg backend. Part of race_ace.hpp.

#ifndef RACE_ACE_BACKEND_HPP
#define RACE_ACE_BACKEND_HPP

#include <algorithm>
#include <climits>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include <time.h>
#include <unistd.h>

#include "ace/Log_Msg.h"
#include "ace/Log_Msg_Backend.h"

#include "ace_record.hpp"

namespace race {
namespace ace {

/// Where and how a Backend records.
struct Settings {
    explicit Settings(const std::string &directory)
        : dir(directory), type(0xace), discardable(false), keep_stderr(false), lazy(false) {}

    /// Sets an option of the log, such as "retain-age" to "7d".
    Settings &set(const std::string &name, const std::string &value) {
        options.push_back(std::make_pair(name, value));
        return *this;
    }

    std::string dir;
    std::vector<std::pair<std::string, std::string> > options;
    /// The type of the entries. It is declared under the name "ace".
    uint32_t type;
    /// Whether LM_TRACE and LM_DEBUG may be dropped under load.
    bool discardable;
    /// Whether ACE goes on writing to standard error as well.
    bool keep_stderr;
    /// Whether to open the log on the first message, as a forked child does, rather than at once.
    bool lazy;
};

/// Records every message of the process, with its time, priority, pid, thread and category.
///
///     race::ace::Backend backend;
///     if (backend.start(race::ace::Settings("app.race")) != RACE_OK)
///         ACE_ERROR_RETURN((LM_ERROR, "%C\n", race_last_error()), 1);
///
/// A message that cannot be recorded goes to standard error, if that is where it would have gone.
class Backend : public ACE_Log_Msg_Backend {
public:
    Backend()
        : settings_(""), options_(0), logger_(0), pid_(0), failed_(0), recording_(false), previous_(0),
          previous_flags_(0) {}

    virtual ~Backend() {
        stop();
        for (size_t index = 0; index < handles_.size(); ++index) race_close(handles_[index]);
        race_options_free(options_);
    }

    /// Opens the log, and takes over ACE's messages from all threads. After a failure
    /// race_last_error() says why, and ACE logs as before.
    race_status start(const Settings &settings) {
        stop();
        const Lock lock;
        race_status status = configure(settings);
        if (status == RACE_OK && !settings.lazy) status = open_log(settings_.dir);
        if (status == RACE_OK) install();
        return status;
    }

    /// Gives ACE back its earlier destinations, and closes the log. Other threads may be logging.
    /// If that fails, so does every later call, until recording has started again.
    race_status stop() {
        if (!options_) return RACE_OK;
        race_logger *closing = 0;
        {
            const Lock lock;
            restore_flags();
            closing = pid_ == getpid() ? logger_ : failed_;
            logger_ = 0;
            pid_ = 0;
        }
        // ACE reads its flags before it takes its lock, so messages that are under way still come
        // to log(). They have the time of the close to do so.
        const race_status status = closing ? race_shutdown(closing) : RACE_OK;
        const Lock lock;
        if (status != RACE_OK) failed_ = keep(closing);
        if (closing && !is_kept(closing)) race_close(closing);
        if (ACE_Log_Msg::msg_backend() == this) ACE_Log_Msg::msg_backend(previous_);
        return status;
    }

    /// This process's logger, for your own entries; null unless recording. It is valid as long as
    /// the Backend, and answers RACE_CLOSED after stop(). Ask again after a fork.
    race_logger *logger() {
        const Lock lock;
        return keep(current_logger());
    }

    /// ACE forgets its backend when libACE is finalized, and only then runs its exit hooks and the
    /// fini() of its services. A Backend that is to record those calls this from the first hook.
    void reattach() {
        const Lock lock;
        if (recording_ && !ACE_Log_Msg::msg_backend()) ACE_Log_Msg::msg_backend(this);
    }

    virtual ssize_t log(ACE_Log_Record &record) {
        const bool chatter = record.type() == LM_TRACE || record.type() == LM_DEBUG;
        const race_flags flags = settings_.discardable && chatter ? RACE_DISCARDABLE : 0;
        // Ask first whether ACE has passed over standard error: a failure to open gives it back.
        const bool silenced = silences_stderr() && !(recording_ && (ACE_LOG_MSG->flags() & ACE_Log_Msg::STDERR));
        const race_status status = detail::append_record(current_logger(), settings_.type, flags, record);
        if (status != RACE_OK && status != RACE_DISCARDED && silenced)
            record.print(ACE_LOG_MSG->local_host(), ACE_LOG_MSG->flags(), stderr);
        return status == RACE_OK ? 0 : -1;
    }

    // ACE calls these whenever the application reopens its logging, and sometimes in between.
    // None of them may end the recording.
    virtual int open(const ACE_TCHAR *) { return 0; }
    virtual int reset() { return 0; }
    virtual int close() { return 0; }

private:
    /// ACE's own recursive mutex, under which it calls log().
    struct Lock {
        Lock() { ACE_LOG_MSG->acquire(); }
        ~Lock() { ACE_LOG_MSG->release(); }
    };

    Backend(const Backend &);
    Backend &operator=(const Backend &);

    race_logger *current_logger() {
        if (recording_ && pid_ != getpid()) open_late();
        return recording_ ? logger_ : 0;
    }

    bool is_kept(race_logger *handle) const {
        return std::find(handles_.begin(), handles_.end(), handle) != handles_.end();
    }

    race_logger *keep(race_logger *handle) {
        if (handle && !is_kept(handle)) handles_.push_back(handle);
        return handle;
    }

    /// A daemon changes its directory before it reopens the log.
    static std::string absolute(std::string path) {
        char here[PATH_MAX];
        while (path.size() > 1 && path[path.size() - 1] == '/') path.erase(path.size() - 1);
        if (path.empty() || path[0] == '/' || !getcwd(here, sizeof here)) return path;
        return std::string(here) + '/' + path;
    }

    static double monotonic_seconds() {
        timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
    }

    race_status configure(const Settings &settings) {
        settings_ = settings;
        settings_.dir = absolute(settings.dir);
        race_options_free(options_);
        options_ = race_options_new();
        race_status status = RACE_OK;
        for (size_t index = 0; status == RACE_OK && index < settings.options.size(); ++index) {
            const std::string &name = settings.options[index].first, &value = settings.options[index].second;
            status = race_options_set(options_, name.c_str(), (name == "queue-dir" ? absolute(value) : value).c_str());
        }
        return status;
    }

    race_status open_log(const std::string &dir) {
        race_logger *opened = 0;
        race_status status = race_open(dir.c_str(), options_, &opened);
        if (status != RACE_OK) return status;
        status = race_declare(opened, settings_.type, "ace", RACE_ENCODING_MESSAGE);
        if (status != RACE_OK) {
            race_close(opened);
            return status;
        }
        logger_ = opened;
        pid_ = getpid();
        return RACE_OK;
    }

    /// A daemon's parent lets go of the log within a second. A worker's keeps it.
    void open_late() {
        const double deadline = monotonic_seconds() + 1;
        race_status status;
        while ((status = open_log(settings_.dir)) == RACE_LOCKED && monotonic_seconds() < deadline) usleep(10000);
        if (status == RACE_LOCKED) {
            char suffix[16];
            std::sprintf(suffix, ".%d", static_cast<int>(getpid()));
            status = open_log(settings_.dir + suffix);
        }
        if (status != RACE_OK) {
            restore_flags();
            ACE_ERROR((LM_ERROR, ACE_TEXT("RACE is not recording: %C\n"), race_last_error()));
        }
    }

    bool silences_stderr() const { return (previous_flags_ & ACE_Log_Msg::STDERR) && !settings_.keep_stderr; }

    void install() {
        previous_flags_ = ACE_LOG_MSG->flags();
        previous_ = ACE_Log_Msg::msg_backend(this);
        ACE_LOG_MSG->set_flags(ACE_Log_Msg::CUSTOM);
        if (silences_stderr()) ACE_LOG_MSG->clr_flags(ACE_Log_Msg::STDERR);
        recording_ = true;
        failed_ = 0;
    }

    void restore_flags() {
        if (!recording_) return;
        recording_ = false;
        if (silences_stderr()) ACE_LOG_MSG->set_flags(ACE_Log_Msg::STDERR);
        // The application may have put a backend of its own in our place. ACE's shutdown leaves none.
        ACE_Log_Msg_Backend *const current = ACE_Log_Msg::msg_backend();
        if (current && current != this) return;
        if (current && (previous_flags_ & ACE_Log_Msg::CUSTOM))
            ACE_Log_Msg::msg_backend(previous_);
        else
            ACE_LOG_MSG->clr_flags(ACE_Log_Msg::CUSTOM);
    }

    Settings settings_;
    race_options *options_;
    /// The open log, and the process that opened it.
    race_logger *logger_;
    pid_t pid_;
    /// The logger that stop() could not close. It remembers why.
    race_logger *failed_;
    /// The handles that last as long as the Backend: those given out, and those that failed.
    std::vector<race_logger *> handles_;
    bool recording_;
    ACE_Log_Msg_Backend *previous_;
    u_long previous_flags_;
};

} // namespace ace
} // namespace race

#endif
