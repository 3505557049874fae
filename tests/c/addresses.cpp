// Types that hold an address do not compile, and those that only look so do. addresses.sh builds
// this twice: as it is, and with REFUSED, when each REFUSE must be one error.

#include <array>
#include <chrono>

#include <netinet/in.h>

#include <race.hpp>

#if __cplusplus >= 202002L
#include <span>
#endif

#ifdef REFUSED
#define REFUSE(name, ...) ACCEPT(name, __VA_ARGS__)
#else
#define REFUSE(name, ...)
#endif
#define ACCEPT(name, ...) \
    struct name __VA_ARGS__; \
    void append(race::Logger &logger, const name &payload) { (void)logger.append(1, payload); }

struct Price {
    explicit Price(int) {}
    int cents;
};

struct TakesAll {
    TakesAll() = default;
    template <class T> TakesAll(T) {}
    int value;
};

struct Symbol {
    Symbol() = default;
    Symbol(const char *) {}
    const char *data() const { return text; }
    char text[8];
    std::size_t length;
};

struct Named {
    int id;
    const char *name;
};

ACCEPT(Nested, { struct { int a; double b[2][2]; } inner[3]; std::array<char, 4> text; unsigned bits : 3; })
ACCEPT(System, { sockaddr_in6 address; std::chrono::nanoseconds wait; })
ACCEPT(Constructed, { TakesAll all; Symbol symbol; })
ACCEPT(NoDefault, { Price price; const char side; })

REFUSE(Pointer, { int id; const char *const name; })
REFUSE(Function, { int id; void (*call)(); })
REFUSE(Method, { void (Named::*call)(); })
REFUSE(Reference, { int id; const int &other; })
REFUSE(Deep, { int id; struct { int a; void *b[2][2]; } inner[3]; })
REFUSE(AfterLargeArray, { char text[1 << 20]; int *last; })
REFUSE(AfterClasses, { TakesAll all; Symbol symbol; int *last; })
REFUSE(AfterNoDefault, { Price price; char text[5]; int *last; })
REFUSE(InArray, { int id; std::array<char *, 2> names; })
REFUSE(InUnion, { union { void *pointer; long number; } either; })
REFUSE(Iterator, { std::vector<int>::iterator at; })
REFUSE(Wrapper, { int id; std::reference_wrapper<int> other; })

#if __cplusplus >= 202002L
ACCEPT(Optionals, { std::optional<bool> flag; std::optional<Symbol> symbol; std::variant<int, double> number; })

REFUSE(Defaulted, { int id = 1; const char *name = nullptr; })
REFUSE(Derived, : Named { int more; })
REFUSE(View, { int id; std::string_view name; })
REFUSE(Span, { std::span<int, 4> numbers; })
REFUSE(Optional, { std::optional<std::string_view> name; })
REFUSE(Variant, { std::variant<int, char *> either; })

void a_view_alone_is_its_elements(race::Logger &logger) {
    logger.put(1, std::string_view("k"), std::span<int>()).check();
}
#endif

#ifdef REFUSED
#define REFUSE_CALL(...) (void)__VA_ARGS__

template <int> struct Holder {
    int *pointer;
};

void every_way_in(race::Logger &logger, race::Promise &promise) {
    const char *const names[2] = {};
    REFUSE_CALL(logger.append(1, names));
    REFUSE_CALL(logger.append(1, std::vector<Holder<1>>()));
    REFUSE_CALL(logger.put(1, Holder<2>(), "x"));
    REFUSE_CALL(logger.entry(1).gather({"x", Holder<3>()}));
    REFUSE_CALL(logger.entry(1).claim<Holder<4>>([](Holder<4> &) {}));
    REFUSE_CALL(promise.supply(Holder<5>()));
}
#endif
