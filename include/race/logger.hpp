// The writer of a log. Part of race.hpp.

#ifndef RACE_LOGGER_HPP
#define RACE_LOGGER_HPP

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "batch.hpp"
#include "draft.hpp"
#include "field.hpp"
#include "options.hpp"

namespace race {

/// A promise to supply the state of one type as it was at a snapshot's cut. Destroying it gives up.
class Promise {
public:
    explicit Promise(race_promise *handle) noexcept : handle_(handle) {}

    /// Keeps the promise: once, from any thread.
    void supply(Bytes state) {
        check(detail::with_cleared({}, state, [this](race_slice, race_slice bytes) {
            return race_promise_supply(handle_.get(), bytes.data, bytes.len);
        }));
    }

private:
    detail::Handle<race_promise> handle_;
};

/// The writer of a log, for any number of threads. Each call is its namesake in race.h.
/// The destructor closes the log, but only close() can report a failure.
class Logger {
public:
    explicit Logger(const std::string &dir, const Options &options = Options())
        : handle_(detail::open<race_logger>(race_open, dir.c_str(), options.get())) {}

    Logger(Logger &&) = default;

    Logger &operator=(Logger &&other) noexcept {
        if (this != &other) {
            drain();
            handle_ = std::move(other.handle_);
        }
        return *this;
    }

    ~Logger() { drain(); }

    Result append(std::uint32_t type, Bytes payload) noexcept {
        return call_with(race_append, type, payload);
    }

    Result put(std::uint32_t type, Bytes key, Bytes payload) noexcept {
        return detail::with_key(get(), type, key, payload, [this, type](race_slice name, race_slice bytes) {
            return race_put(get(), type, name.data, name.len, bytes.data, bytes.len);
        });
    }

    /// race_delete.
    Result erase(std::uint32_t type, Bytes key) noexcept {
        return detail::with_key(get(), type, key, {}, [this, type](race_slice name, race_slice) {
            return race_delete(get(), type, name.data, name.len);
        });
    }

    Result collect(std::uint32_t type, Bytes payload) noexcept {
        return call_with(race_collect, type, payload);
    }

    // The same three for a struct that RACE_RECORD describes.

    template <class T, class = detail::If<detail::IsRecord<T>::value>>
    Result append(std::uint32_t type, const T &record) noexcept {
        return detail::with_payload(
            record, [&](const void *data, std::size_t len) { return race_append(get(), type, data, len); },
            [&]() -> Result { return entry(type).copy(record); });
    }

    template <class T, class = detail::If<detail::IsRecord<T>::value>>
    Result put(std::uint32_t type, Bytes key, const T &record) noexcept {
        return detail::with_payload(
            record, [&](const void *data, std::size_t len) { return put(type, key, Bytes(data, len)); },
            [&]() -> Result { return entry(type).key(key).copy(record); });
    }

    template <class T, class = detail::If<detail::IsRecord<T>::value>>
    Result collect(std::uint32_t type, const T &record) noexcept {
        return put(type, "", record);
    }

    /// Async-signal-safe. It sets no last error, so it returns a bare status.
    race_status try_append(std::uint32_t type, Bytes payload) noexcept {
        if (detail::Scratch::room_for(payload) > detail::Scratch::STACK_BYTES) return try_in_place(type, payload);
        return call_with(race_try_append, type, payload);
    }

    /// race_batch_commit.
    Receipt commit(Batch &batch) noexcept { return batch.commit(get()); }

    /// Starts an append with every choice.
    Draft entry(std::uint32_t type) noexcept { return Draft(get(), type); }

    void declare(std::uint32_t type, const std::string &name, race_encoding encoding) {
        check(race_declare(get(), type, name.c_str(), encoding));
    }

    /// Declares that entries of `type` hold a T, which RACE_RECORD describes. Do so in every run.
    template <class T> void declare(std::uint32_t type, const std::string &name) {
        static_assert(detail::IsRecord<T>::value, "RACE: describe the struct with RACE_RECORD, in its own namespace");
        check(race_declare_shape(get(), type, name.c_str(), detail::new_shape<T>(detail::IsFlat<T>::value).get()));
    }

    /// race_declare_key. Keys that are given as other integers are then converted, if their values fit.
    template <class Key> void declare_key(std::uint32_t type) {
        static_assert(detail::kind_of_key<Key>() != 0, "RACE: a key is declared as an integer of up to 64 bits");
        check(race_declare_key(get(), type, detail::kind_of_key<Key>(), sizeof(Key)));
    }

    /// Declares that entries of `type` hold a T. Write each field with RACE_MEMBER.
    template <class T>
    void declare(std::uint32_t type, const std::string &name, const std::vector<race_field> &fields,
                 race_byte_order byte_order = RACE_NATIVE_ENDIAN) {
        check(race_declare_struct(get(), type, name.c_str(), sizeof(T), byte_order, fields.data(), fields.size()));
    }

    /// Which statements are recorded, such as "info,net=debug".
    void set_levels(const std::string &levels) { check(race_set_levels(get(), levels.c_str())); }

    void snapshot() { check(race_snapshot(get())); }

    /// One promise for each type.
    std::vector<Promise> snapshot_with(const std::vector<std::uint32_t> &types) {
        std::vector<race_promise *> handles(types.size());
        std::vector<Promise> promises;
        promises.reserve(types.size());
        check(race_snapshot_with(get(), types.data(), types.size(), handles.data()));
        for (race_promise *handle : handles) promises.emplace_back(handle);
        return promises;
    }

    /// Retention need no longer keep the log since the newest supplied snapshot.
    void release_supplied() { check(race_release_supplied(get())); }

    void wait_written(race_ticket ticket) { check(race_wait_written(get(), ticket)); }
    void wait_durable(race_ticket ticket) { check(race_wait_durable(get(), ticket)); }

    /// It throws with RACE_GAP or RACE_TIMED_OUT unless the entry has been delivered.
    void wait_cursor(const std::string &name, race_ticket ticket, std::chrono::nanoseconds timeout) {
        // A deadline that has passed must not turn into no limit.
        check(race_wait_cursor(get(), name.c_str(), ticket, timeout.count() < 0 ? 0 : timeout.count()));
    }

    void flush() { check(race_flush(get())); }
    void sync() { check(race_sync(get())); }

    /// race_shutdown: other threads may go on appending, and get RACE_CLOSED. If it throws, so does
    /// every later call.
    void close() { check(race_shutdown(get())); }

    /// race_check_failure: throws what has gone wrong for good, if anything has. It never waits.
    void check_failure() const { check(race_check_failure(get())); }

    race_counters counters() const {
        auto counters = detail::sized<race_counters>();
        check(race_get_counters(get(), &counters));
        return counters;
    }

    race_opening opening() const {
        auto opening = detail::sized<race_opening>();
        check(race_get_opening(get(), &opening));
        return opening;
    }

    /// The handle, for the calls of race.h.
    race_logger *get() const noexcept { return handle_.get(); }

private:
    template <class Append> race_status call_with(Append call, std::uint32_t type, Bytes bytes) noexcept {
        return detail::with_cleared({}, bytes, [this, call, type](race_slice, race_slice cleared) {
            return call(get(), type, cleared.data, cleared.len);
        });
    }

    /// A signal handler may not allocate, so what is too large for the stack is cleared in the queue.
    __attribute__((noinline)) race_status try_in_place(std::uint32_t type, Bytes payload) noexcept {
        auto draft = detail::sized<race_draft>();
        draft.type = type;
        race_claim claim;
        const race_status status = race_try_claim_begin(get(), &draft, payload.size(), &claim);
        if (status != RACE_OK) return status;
        payload.copy_to(claim.data);
        return race_try_claim_commit(&claim, nullptr);
    }

    /// The last Dumpables may use this object as they go, so it must still have its handle.
    void drain() noexcept {
        if (handle_) race_shutdown(get());
    }

    detail::Handle<race_logger> handle_;
};

} // namespace race

#endif
