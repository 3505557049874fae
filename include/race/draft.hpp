// The ways to append one entry: by copy, in place and by reference. Part of race.hpp.

#ifndef RACE_DRAFT_HPP
#define RACE_DRAFT_HPP

#include <initializer_list>
#include <memory>
#include <new>

#include "bytes.hpp"
#include "error.hpp"

namespace race {

/// An entity that goes to the disk from where it is. The logger owns it, and destroys it when its
/// bytes are no longer needed: on the logger's thread, or at once if it is refused.
class Dumpable {
public:
    virtual ~Dumpable() = default;

    virtual std::size_t fragment_count() const noexcept { return 1; }

    /// A part of the payload. It must stay as it is until the destructor runs. If any has padding
    /// to clear, the entry is copied after all.
    virtual Bytes fragment(std::size_t index) const noexcept = 0;

    /// Whether it may be dropped under load.
    virtual bool discardable() const noexcept { return false; }

    /// Called on the logger's thread once the entry is written. An exception is dropped there.
    virtual void inform_offset(race_offset /*offset*/) {}
};

namespace detail {

/// An array of fragments that is on the stack if there are few.
class Slices {
public:
    explicit Slices(std::size_t count) noexcept
        : many_(count > FEW && count <= RACE_MAX_COUNT ? new (std::nothrow) race_slice[count] : nullptr),
          data_(count > FEW ? many_.get() : few_) {}

    /// Null if there is no room, which race.h then refuses.
    race_slice *data() noexcept { return data_; }

private:
    static constexpr std::size_t FEW = 8;

    race_slice few_[FEW] = {};
    std::unique_ptr<race_slice[]> many_;
    race_slice *data_;
};

} // namespace detail

/// An entry in the making, from Logger::entry:
///
///     logger.entry(FRAME).key(camera).discardable().dump(std::move(frame));
class Draft {
public:
    Draft(race_logger *logger, std::uint32_t type) noexcept : logger_(logger) { draft_.type = type; }

    /// The key is not copied before the append.
    Draft &key(Bytes key) noexcept {
        key_ = key.size() ? key : Bytes("", 0);
        return *this;
    }

    /// Makes it a delete of `key`.
    Draft &erase(Bytes key) noexcept { return this->key(key).flag(RACE_DELETED); }
    Draft &discardable() noexcept { return flag(RACE_DISCARDABLE); }
    Draft &no_wait() noexcept { return flag(RACE_NO_WAIT); }

    /// Stamps it with this time, rather than with the clock's.
    Draft &time(race_time time) noexcept {
        time_ = time;
        timed_ = true;
        return *this;
    }

    /// Appends a copy of `payload`.
    Receipt copy(Bytes payload = Bytes()) const noexcept { return gather({payload}); }

    /// Appends a described struct, straight into the queue. That allocates nothing, unless it takes over half the
    /// queue.
    template <class T, class = detail::If<detail::IsRecord<T>::value>> Receipt copy(const T &record) const noexcept {
        const std::size_t size = detail::Payload<T>::size(record);
        const auto fill = [&](void *payload) { detail::Payload<T>::fill(record, payload); };
        const Receipt receipt = Draft(*this).flag(RACE_WILL_COPY).claim(size, fill);
        if (receipt.status() != RACE_TOO_LARGE || size > RACE_MAX_PAYLOAD_BYTES) return receipt;
        const std::unique_ptr<unsigned char[]> payload(new (std::nothrow) unsigned char[size]);
        return payload ? (fill(payload.get()), copy(Bytes(payload.get(), size))) : receipt;
    }

    /// Appends a copy of the fragments, joined.
    Receipt gather(std::initializer_list<Bytes> fragments) const noexcept {
        const auto fragment = [&](std::size_t index) { return fragments.begin()[index]; };
        return append(race_gather, fragments.size(), fragment, nullptr);
    }

    /// Appends by reference.
    Receipt dump(std::unique_ptr<Dumpable> owned) const noexcept {
        if (!owned) return Receipt(race_dump(logger_, nullptr, nullptr, 0, nullptr, nullptr), 0);
        Dumpable *dumpable = owned.release();
        auto callbacks = detail::sized<race_callbacks>();
        callbacks.context = dumpable;
        callbacks.release = [](void *self) { delete static_cast<Dumpable *>(self); };
        callbacks.inform_offset = [](void *self, race_offset offset) {
            try {
                static_cast<Dumpable *>(self)->inform_offset(offset);
            } catch (...) {
                // The entry is written, and the logger's thread has nobody to tell.
            }
        };
        const auto fragment = [=](std::size_t index) { return dumpable->fragment(index); };
        const Draft draft = Draft(*this).flag(dumpable->discardable() ? RACE_DISCARDABLE : 0);
        return draft.append(race_dump, dumpable->fragment_count(), fragment, &callbacks);
    }

    /// Appends in place: `fill(void *payload)` writes `size_bytes` straight into the queue.
    /// If it throws there is no entry, and the exception passes on.
    template <class Fill> Receipt claim(std::size_t size_bytes, Fill fill) const {
        race_claim claim;
        race_status status = detail::with_key(logger_, draft_.type, key_, {}, [&](race_slice key, race_slice) {
            const race_draft draft = finished(key);
            return race_claim_begin(logger_, &draft, size_bytes, &claim);
        });
        if (status != RACE_OK) return Receipt(status, 0);
        try {
            fill(claim.data);
        } catch (...) {
            race_claim_abandon(&claim);
            throw;
        }
        race_ticket ticket = 0;
        status = race_claim_commit(&claim, &ticket);
        return Receipt(status, ticket);
    }

    /// Appends a T in place: `fill(T &)` gets one that is value-initialized. Its padding is cleared afterwards.
    template <class T, class Fill> Receipt claim(Fill fill) const {
        static_assert(alignof(T) <= 8, "a claim is aligned to 8");
        return claim(sizeof(T), [&](void *payload) {
            T *const object = new (payload) T();
            fill(*object);
            const detail::Clear clear = detail::source_of_elements(object, 1).clear;
            if (clear) clear(static_cast<unsigned char *>(payload), sizeof(T));
        });
    }

private:
    Draft &flag(race_flags flag) noexcept {
        draft_.flags |= flag;
        return *this;
    }

    race_draft finished(race_slice key) const noexcept {
        race_draft draft = draft_;
        draft.key = key.data;
        draft.key_len = key.len;
        draft.time = timed_ ? &time_ : nullptr;
        return draft;
    }

    template <class Append, class Fragment>
    Receipt append(Append call, std::size_t count, Fragment fragment, const race_callbacks *callbacks) const noexcept {
        detail::Slices slices(count);
        std::size_t room_bytes = 0;
        for (std::size_t index = 0; slices.data() && index < count; ++index) {
            const Bytes bytes = fragment(index);
            slices.data()[index] = bytes.slice();
            room_bytes += detail::Scratch::room_for(bytes);
        }
        if (room_bytes > 0) return append_cleared(room_bytes, slices.data(), count, fragment, callbacks);
        return submit(call, slices.data(), count, callbacks);
    }

    /// The cleared copies end with this call, so they cannot go by reference.
    template <class Fragment>
    __attribute__((noinline)) Receipt append_cleared(std::size_t room_bytes, race_slice *slices, std::size_t count,
                                                     Fragment fragment, const race_callbacks *callbacks) const noexcept {
        detail::Scratch scratch(room_bytes);
        for (std::size_t index = 0; index < count; ++index) slices[index] = scratch.cleared(fragment(index));
        return submit(race_gather, slices, count, callbacks);
    }

    template <class Append>
    Receipt submit(Append call, const race_slice *slices, std::size_t count,
                   const race_callbacks *callbacks) const noexcept {
        race_ticket ticket = 0;
        const race_status status = detail::with_key(logger_, draft_.type, key_, {}, [&](race_slice key, race_slice) {
            const race_draft draft = finished(key);
            return call(logger_, &draft, slices, count, callbacks, &ticket);
        });
        return Receipt(status, ticket);
    }

    race_logger *logger_;
    race_draft draft_ = detail::sized<race_draft>();
    /// Null for an entry without a key.
    Bytes key_;
    race_time time_ = 0;
    bool timed_ = false;
};

} // namespace race

#endif
