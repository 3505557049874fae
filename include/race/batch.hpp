// Entries that are appended as one. Part of race.hpp.

#ifndef RACE_BATCH_HPP
#define RACE_BATCH_HPP

#include <cstdint>

#include "bytes.hpp"
#include "error.hpp"

namespace race {

/// Appends, puts and deletes that Logger::commit makes take effect together or not at all:
///
///     logger.commit(batch.put(ACCOUNT, "ann", 70).put(ACCOUNT, "bob", 30)).check();
///
/// If an entry is refused, so is the commit, until the batch is cleared. One check is thus enough.
class Batch {
public:
    Batch() noexcept : handle_(race_batch_new()) {}

    Batch &append(std::uint32_t type, Bytes payload) noexcept {
        return add({}, payload, [this, type](race_slice, race_slice bytes) {
            return race_batch_append(get(), type, bytes.data, bytes.len);
        });
    }

    Batch &put(std::uint32_t type, Bytes key, Bytes payload) noexcept {
        return add(key, payload, [this, type](race_slice name, race_slice bytes) {
            return race_batch_put(get(), type, name.data, name.len, bytes.data, bytes.len);
        });
    }

    /// race_batch_delete.
    Batch &erase(std::uint32_t type, Bytes key) noexcept {
        return add(key, {}, [this, type](race_slice name, race_slice) {
            return race_batch_delete(get(), type, name.data, name.len);
        });
    }

    /// Stamps the entries with this time, rather than with that of the commit.
    Batch &time(race_time time) noexcept { return note(race_batch_set_time(get(), time)); }

    /// Forgets the entries, and any that was refused.
    void clear() noexcept {
        race_batch_clear(get());
        refusal_ = RACE_OK;
    }

    /// The handle, for the calls of race.h.
    race_batch *get() const noexcept { return handle_.get(); }

private:
    friend class Logger;

    template <class Call> Batch &add(Bytes key, Bytes payload, Call call) noexcept {
        return note(detail::with_cleared(key, payload, call));
    }

    Batch &note(race_status status) noexcept {
        if (status != RACE_OK) refusal_ = status;
        return *this;
    }

    Receipt commit(race_logger *logger) noexcept {
        race_ticket ticket = 0;
        const race_status status = refusal_ == RACE_OK ? race_batch_commit(logger, get(), &ticket) : refusal_;
        return Receipt(status, ticket);
    }

    detail::Handle<race_batch> handle_;
    race_status refusal_ = RACE_OK;
};

} // namespace race

#endif
