// An ACE_Log_Record as an entry. Part of race_ace.hpp.

#ifndef RACE_ACE_RECORD_HPP
#define RACE_ACE_RECORD_HPP

#include <string>

#include <sys/syscall.h>
#include <unistd.h>

#include "ace/Log_Record.h"
#include "ace/Time_Value.h"
#include "ace/Version.h"

// Records have had a category since ACE 6.3.
#if ACE_MAJOR_VERSION * 100 + ACE_MINOR_VERSION >= 603
#include "ace/Log_Category.h"
#define RACE_ACE_CATEGORY(record) ((record).category() ? (record).category()->name() : 0)
#else
#define RACE_ACE_CATEGORY(record) 0
#endif

#include "../race.h"

namespace race {
namespace ace {
namespace detail {

inline race_level level_of(ACE_UINT32 priority) {
    switch (priority) {
    case LM_TRACE: return RACE_LEVEL_TRACE;
    case LM_DEBUG: return RACE_LEVEL_DEBUG;
    case LM_NOTICE: return RACE_LEVEL_NOTICE;
    case LM_WARNING: return RACE_LEVEL_WARNING;
    case LM_ERROR: return RACE_LEVEL_ERROR;
    case LM_CRITICAL: return RACE_LEVEL_CRITICAL;
    case LM_ALERT: return RACE_LEVEL_ALERT;
    case LM_EMERGENCY: return RACE_LEVEL_EMERGENCY;
    case LM_STARTUP: return RACE_LEVEL_STARTUP;
    case LM_SHUTDOWN: return RACE_LEVEL_SHUTDOWN;
    default: return RACE_LEVEL_INFO;
    }
}

/// ACE_TCHAR text as UTF-8, in either of ACE's builds. Narrow text is not copied.
class Utf8 {
public:
    explicit Utf8(const char *text) : narrow_(text) {}

    explicit Utf8(const wchar_t *text) : narrow_(0) {
        for (; *text; ++text) encode(static_cast<uint32_t>(*text));
    }

    const char *c_str() const { return narrow_ ? narrow_ : encoded_.c_str(); }

private:
    void encode(uint32_t code) {
        static const unsigned char LEAD[] = {0x00, 0xc0, 0xe0, 0xf0};
        if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) code = 0xfffd;
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        encoded_ += static_cast<char>(LEAD[following] | (code >> (6 * following)));
        while (following-- > 0) encoded_ += static_cast<char>(0x80 | ((code >> (6 * following)) & 0x3f));
    }

    const char *narrow_;
    std::string encoded_;
};

/// Call this on the thread that wrote the record, which does not name it.
inline race_status append_record(race_logger *logger, uint32_t type, race_flags flags, const ACE_Log_Record &record) {
    const ACE_Time_Value stamp = record.time_stamp();
    const race_time time = (static_cast<race_time>(stamp.sec()) * 1000000 + stamp.usec()) * 1000;
    race_draft draft;
    RACE_INIT(draft);
    draft.type = type;
    draft.flags = flags;
    draft.time = &time;

    const Utf8 text(record.msg_data());
    race_message message;
    RACE_INIT(message);
    message.pid = static_cast<uint32_t>(record.pid());
    message.thread = static_cast<uint32_t>(syscall(SYS_gettid));
    message.level = level_of(record.type());
    message.category = RACE_ACE_CATEGORY(record);
    message.text = text.c_str();
    message.text_len = strlen(message.text);
    return race_append_message(logger, &draft, &message);
}

} // namespace detail
} // namespace ace
} // namespace race

#undef RACE_ACE_CATEGORY

#endif
