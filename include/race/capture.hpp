// The two forms in which a statement hands an argument to the library. Part of race.hpp, from C++14 on.
//
// A capture can pack itself into a payload, which is fastest, or store itself as words, which always works.

#ifndef RACE_CAPTURE_HPP
#define RACE_CAPTURE_HPP

#include <cstdint>
#include <cstring>
#include <ratio>
#include <string>
#include <type_traits>

#include "../race.h"
#include "format_check.hpp"
#include "record.hpp"

namespace race {
namespace detail {

/// A number. For a duration or a time it counts ticks of this `Period`.
template <Sort sort, race_argument_kind kind, class T, class Period = std::ratio<1>> struct Number {
    static constexpr Sort SORT = sort;
    static constexpr race_argument description() { return {kind, Period::num, Period::den, nullptr}; }

    std::size_t text_bytes() const noexcept { return 0; }

    char *pack(char *at) const noexcept {
        std::memcpy(at, &value, sizeof value);
        return at + sizeof value;
    }

    std::uint64_t *store(std::uint64_t *word) const noexcept {
        using FloatBits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
        std::conditional_t<std::is_floating_point<T>::value, FloatBits, T> bits;
        std::memcpy(&bits, &value, sizeof bits);
        for (std::size_t done = 0; done < sizeof bits; done += 8)
            *word++ = static_cast<std::uint64_t>(bits >> 8 * done);
        return word;
    }

    T value;
};

/// Text or bytes, which lie elsewhere. A null `data` with a size is a null string.
template <Sort sort, race_argument_kind kind> struct View {
    static constexpr Sort SORT = sort;
    static constexpr race_argument description() { return {kind, 1, 1, nullptr}; }

    std::size_t text_bytes() const noexcept { return data ? size : RACE_PACKED_TEXT_BYTES_ + 1; }
    char *pack(char *at) const noexcept { return race_pack_text_(at, static_cast<const char *>(data), size); }

    std::uint64_t *store(std::uint64_t *word) const noexcept {
        word[0] = reinterpret_cast<std::uintptr_t>(data);
        word[1] = size;
        return word + 2;
    }

    const void *data;
    std::size_t size;
};

/// Keeps the bytes of a view until the statement has been appended.
template <class TheView> struct Owned {
    operator TheView() const noexcept { return {bytes.data(), bytes.size()}; }

    std::string bytes;
};

/// The code for statements with these arguments. All their sites share it, so each site is small.
template <class... Captures> struct Call {
    __attribute__((cold, noinline)) static bool ask(race_logger *logger, race_site *site, race_level level,
                                                    race_site_flags flags, const char *category, const char *file,
                                                    std::uint32_t line, const char *function, const char *source,
                                                    const char *format) noexcept {
        const race_argument arguments[] = {Captures::description()..., race_argument()};
        return race_ask_(logger, site, level, flags, category, file, line, function, source, format, arguments,
                         sizeof...(Captures));
    }

    __attribute__((noinline)) static void append(race_logger *logger, race_site *site, Captures... captures) noexcept {
        std::size_t text_bytes = 0;
        in_order({(text_bytes += captures.text_bytes(), 0)...});
        if (__builtin_expect(text_bytes > RACE_PACKED_TEXT_BYTES_ || !__atomic_load_n(&site->packed, __ATOMIC_RELAXED),
                             0))
            return append_words(logger, site, captures...);
        char payload[4 + 16 * sizeof...(Captures) + RACE_PACKED_TEXT_BYTES_], *at = race_pack_thread_(payload, logger);
        in_order({(at = captures.pack(at), 0)...});
        race_site_append_packed(logger, site, payload, static_cast<std::size_t>(at - payload));
    }

private:
    __attribute__((noinline)) static void append_words(race_logger *logger, race_site *site,
                                                       Captures... captures) noexcept {
        std::uint64_t words[2 * sizeof...(Captures) + 1] = {}, *word = words;
        in_order({(word = captures.store(word), 0)...});
        race_site_append(logger, site, word == words ? nullptr : words);
    }
};

} // namespace detail
} // namespace race

#endif
