// Failures, as exceptions and as values. Part of race.hpp.

#ifndef RACE_ERROR_HPP
#define RACE_ERROR_HPP

#include <memory>
#include <stdexcept>
#include <string>

#include "../race.h"

#if __cplusplus >= 201703L
#define RACE_NODISCARD [[nodiscard]]
#else
#define RACE_NODISCARD
#endif

namespace race {

/// A call has failed. what() names the cause.
class Error : public std::runtime_error {
public:
    Error(race_status status, const std::string &message) : runtime_error(message), status_(status) {}

    race_status status() const noexcept { return status_; }

private:
    race_status status_;
};

/// Throws if a call of race.h has just failed.
inline void check(race_status status) {
    if (status != RACE_OK) throw Error(status, race_last_error());
}

/// The outcome of an append: true if the entry was accepted. From C++17 on, ignoring it is a warning.
class RACE_NODISCARD Result {
public:
    Result(race_status status) noexcept : status_(status) {}

    explicit operator bool() const noexcept { return status_ == RACE_OK; }
    race_status status() const noexcept { return status_; }

    /// Throws if the append has just failed.
    void check() const { race::check(status_); }

private:
    race_status status_;
};

/// The outcome of an append that can be waited for.
class RACE_NODISCARD Receipt : public Result {
public:
    Receipt(race_status status, race_ticket ticket) noexcept : Result(status), ticket_(ticket) {}

    /// For Logger::wait_written and wait_durable. Throws if the append has just failed.
    race_ticket ticket() const {
        check();
        return ticket_;
    }

private:
    race_ticket ticket_;
};

namespace detail {

struct Free {
    void operator()(race_options *handle) const noexcept { race_options_free(handle); }
    void operator()(race_logger *handle) const noexcept { race_close(handle); }
    void operator()(race_batch *handle) const noexcept { race_batch_free(handle); }
    void operator()(race_promise *handle) const noexcept { race_promise_free(handle); }
    void operator()(race_log *handle) const noexcept { race_log_free(handle); }
    void operator()(race_reader *handle) const noexcept { race_reader_free(handle); }
    void operator()(race_shape *handle) const noexcept { race_shape_free(handle); }
    void operator()(race_cursor *handle) const noexcept { race_cursor_free(handle); }
};

template <class T> using Handle = std::unique_ptr<T, Free>;

/// Calls a function of race.h whose last parameter receives a handle.
template <class T, class Function, class... Arguments> Handle<T> open(Function function, Arguments... arguments) {
    T *handle = nullptr;
    check(function(arguments..., &handle));
    return Handle<T>(handle);
}

/// RACE_INIT as an expression.
template <class T> T sized() noexcept {
    T object;
    RACE_INIT(object);
    return object;
}

} // namespace detail
} // namespace race

#endif
