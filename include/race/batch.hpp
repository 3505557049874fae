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
/// A key that is an integer is converted at the commit, if its type declares another.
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
        if (key.number_kind() && is_sound(payload))
            return claim(type, key, payload.size(), [&](void *room) { payload.copy_to(room); });
        return add(key, payload, [this, type](race_slice name, race_slice bytes) {
            return race_batch_put(get(), type, name.data, name.len, bytes.data, bytes.len);
        });
    }

    /// race_batch_delete.
    Batch &erase(std::uint32_t type, Bytes key) noexcept {
        if (key.number_kind())
            return note(race_batch_delete_number(get(), type, key.number_kind(), key.data(), key.size()));
        return add(key, {}, [this, type](race_slice name, race_slice) {
            return race_batch_delete(get(), type, name.data, name.len);
        });
    }

    // The first two for a struct that RACE_RECORD describes.

    template <class T, class = detail::If<detail::IsRecord<T>::value>>
    Batch &append(std::uint32_t type, const T &record) noexcept {
        return claim_record(type, Bytes(), record);
    }

    template <class T, class = detail::If<detail::IsRecord<T>::value>>
    Batch &put(std::uint32_t type, Bytes key, const T &record) noexcept {
        return claim_record(type, key.size() ? key : Bytes("", 0), record);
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

    /// Other bytes are left to race_batch_put, which says what is wrong with them.
    static bool is_sound(Bytes bytes) noexcept { return bytes.data() || bytes.size() == 0; }

    template <class T> Batch &claim_record(std::uint32_t type, Bytes key_or_null, const T &record) noexcept {
        return claim(type, key_or_null, detail::Payload<T>::size(record),
                     [&](void *room) { detail::Payload<T>::fill(record, room); });
    }

    template <class Fill> Batch &claim(std::uint32_t type, Bytes key_or_null, std::size_t size, Fill fill) noexcept {
        return add(key_or_null, {}, [&](race_slice key, race_slice) -> race_status {
            void *room;
            const race_status status =
                race_batch_claim(get(), type, key_or_null.number_kind(), key.data, key.len, size, &room);
            if (status == RACE_OK) fill(room);
            return status;
        });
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
