// Statements that must not compile. For each, mistakes.sh expects one error, with the comment's words.

#include <race.hpp>
#include <vector>

struct Opaque {};

void mistakes(race::Logger &logger, int number, unsigned size, double real, const char *text) {
    RACE_INFO(logger, "a } alone");                         // a } that closes nothing
    RACE_INFO(logger, "{", number);                         // a { that is never closed
    RACE_INFO(logger, "{\"json\": 1}", number);             // a field is {}, {index} or {name}
    RACE_INFO(logger, "{} and {}", number);                 // more fields than there are arguments
    RACE_INFO(logger, "%d", number);                        // an argument has no field
    RACE_INFO(logger, "{0} {}", number, number);            // mixes numbered fields
    RACE_INFO(logger, "{:5.2f5}", real);                    // a spec is not of the form
    RACE_INFO(logger, "{:1000000000}", number);             // is above 65535
    RACE_INFO(logger, "{:+}", size);                        // a sign needs a signed number
    RACE_INFO(logger, "{:.2}", number);                     // a precision needs a floating-point number
    RACE_INFO(logger, "{:d}", text);                        // does not suit its argument
    RACE_INFO(logger, "{:{}}", number, real);               // must be an integer
    RACE_INFO(logger, "{0} {0:p}", text);                   // pass it twice
    RACE_TRACE(logger, "{}", Opaque());                     // needs a formatter
    RACE_INFO(logger, "{}", L"wide");                       // needs a formatter
    RACE_INFO(logger, "{}", std::wstring());                // needs a formatter
    RACE_INFO(logger, "{:%H}", std::chrono::seconds(size)); // needs a formatter
}
