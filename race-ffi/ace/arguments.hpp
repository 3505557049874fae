// The words of a svc.conf line, or of RACE_ARGS, as Settings.

#ifndef RACE_ACE_ARGUMENTS_HPP
#define RACE_ACE_ARGUMENTS_HPP

#include <cstdlib>
#include <string>

#include "race_ace.hpp"

namespace race {
namespace ace {

inline bool parse_type(const std::string &text, uint32_t &type) {
    const bool is_number = !text.empty() && text.size() <= 10 && text.find_first_not_of("0123456789") == text.npos;
    const unsigned long number = std::strtoul(text.c_str(), 0, 10);
    if (!is_number || number > 0x7fffffff) return false;
    type = static_cast<uint32_t>(number);
    return true;
}

/// Returns what is wrong with the arguments, or nothing. There is no program name among them.
inline std::string parse_arguments(int argc, ACE_TCHAR *argv[], Settings &settings) {
    for (int index = 0; index < argc; ++index) {
        const std::string flag = detail::Utf8(argv[index]).c_str();
        if (flag == "-s") {
            settings.keep_stderr = true;
            continue;
        }
        if (flag == "-x") {
            settings.discardable = true;
            continue;
        }
        if (flag != "-d" && flag != "-o" && flag != "-t")
            return "unknown argument \"" + flag + "\"; use -d DIR, -o NAME=VALUE, -t TYPE, -s or -x";
        if (++index == argc) return flag + " needs a value";

        const std::string value = detail::Utf8(argv[index]).c_str();
        const size_t equals = value.find('=');
        if (flag == "-d") settings.dir = value;
        if (flag == "-t" && !parse_type(value, settings.type))
            return "-t takes a number below 2147483648, not \"" + value + '"';
        if (flag == "-o" && equals == value.npos) return "-o takes NAME=VALUE, not \"" + value + '"';
        if (flag == "-o") settings.set(value.substr(0, equals), value.substr(equals + 1));
    }
    return settings.dir.empty() ? "no directory: give -d DIR, or set RACE_DIR" : "";
}

} // namespace ace
} // namespace race

#endif
