// A log for reading: ranges, states, recovery and cursors. Part of race.hpp.

#ifndef RACE_LOG_HPP
#define RACE_LOG_HPP

#include <cstdint>
#include <exception>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "reader.hpp"

namespace race {

/// Which entries to read: see race_query. By default, all.
class Query {
public:
    /// Adds a type to those that are selected.
    Query &type(std::uint32_t type) {
        types_.push_back(type);
        return *this;
    }

    /// An integer is converted to the one that the selected types declare, so select them too.
    Query &key(Bytes key) {
        number_kind_ = key.number_kind(), number_ = number_kind_ ? key.number() : 0;
        return set(key_, key.str());
    }

    Query &since(race_time time) { return set(since_, time); }
    Query &until(race_time time) { return set(until_, time); }
    Query &tail(std::uint64_t entries) { return set(tail_, entries); }
    Query &from(race_offset offset) { return set(from_, offset); }
    Query &reach(race_reach reach) { return set(reach_, reach); }

    /// A view, for the calls of race.h.
    race_query get() const noexcept {
        auto query = detail::sized<race_query>();
        query.types = types_.data();
        query.type_count = types_.size();
        query.key = key_.given ? key_.value.data() : nullptr;
        query.key_len = key_.value.size();
        query.since = since_.pointer();
        query.until = until_.pointer();
        query.tail = tail_.pointer();
        query.from = from_.value;
        query.reach = reach_.value;
        return query;
    }

    /// The same query, with the key as `log` stores it.
    Query in(const race_log *log) const {
        Query query = *this;
        for (std::size_t index = 0; number_kind_ && index < types_.size(); ++index) {
            race_key key;
            check(race_log_number_key(log, types_[index], number_kind_, key_.value.size(), number_, &key));
            if (index > 0 && key.len != query.key_.value.size())
                throw Error(RACE_INVALID_ARGUMENT, "the selected types have keys of different sizes");
            query.key_.value = Bytes(key.data, key.len).str();
        }
        return query;
    }

private:
    template <class T> struct Optional {
        T value = T();
        bool given = false;

        const T *pointer() const noexcept { return given ? &value : nullptr; }
    };

    template <class T> Query &set(Optional<T> &field, T value) {
        field.value = std::move(value);
        field.given = true;
        return *this;
    }

    std::vector<std::uint32_t> types_;
    Optional<std::string> key_;
    race_field_kind number_kind_ = 0;
    std::uint64_t number_ = 0;
    Optional<race_time> since_, until_;
    Optional<std::uint64_t> tail_;
    Optional<race_offset> from_;
    Optional<race_reach> reach_;
};

/// What Log::recover feeds. An exception ends the recovery, and comes out of that call.
class Semantic {
public:
    virtual ~Semantic() = default;

    virtual void entry(const Entry &entry) = 0;

    /// Takes what Promise::supply was given.
    virtual void supplied(std::uint32_t /*type*/, Bytes /*state*/) {}

    /// Whether the keyed state is all that you recover, so that the entries before RACE's own newest snapshot
    /// are not needed. That is assumed if Log::recover can see that `supplied` is not overridden.
    virtual bool needs_only_keys() const { return false; }

    virtual void gap(const race_gap &gap) {
        if (gap.is_damage && gap.cause == RACE_GAP_EXPIRED)
            throw Error(RACE_EXPIRED, "cannot recover: entries have expired, and no supplied snapshot stands for them");
        if (gap.is_damage)
            throw Error(RACE_DAMAGED, "cannot recover: entries are lost in part " + std::to_string(gap.from >> 32) +
                                          "; `race verify` tells more");
    }
};

/// A consumer's position, kept with the log under a name.
class Cursor {
public:
    explicit Cursor(detail::Handle<race_cursor> handle) noexcept : handle_(std::move(handle)) {}

    /// For Query::from.
    race_offset position() const {
        race_offset position = 0;
        check(race_cursor_position(handle_.get(), &position));
        return position;
    }

    void skip(race_offset from, race_offset to) { check(race_cursor_skip(handle_.get(), from, to)); }
    void commit(race_offset position) { check(race_cursor_commit(handle_.get(), position)); }

private:
    detail::Handle<race_cursor> handle_;
};

namespace detail {

/// Whether a Semantic overrides `supplied`. A reference to a base class does not show it.
enum class Supplies { no, unknown, yes };

template <class S, class = typename std::enable_if<
                       std::is_same<decltype(&S::supplied), decltype(&Semantic::supplied)>::value>::type>
Supplies supplies(const S &semantic, int) {
#ifdef __cpp_rtti
    return typeid(semantic) == typeid(S) ? Supplies::no : Supplies::unknown;
#else
    return (void)semantic, Supplies::unknown;
#endif
}

template <class S> Supplies supplies(const S &, long) { return Supplies::yes; }

/// Carries a Semantic's exception round the C frames between it and the caller.
struct Recovery {
    Semantic &semantic;
    Supplies supplies;
    std::exception_ptr exception;

    template <class Call> static race_status run(void *context, Call call) noexcept {
        Recovery &self = *static_cast<Recovery *>(context);
        try {
            call(self.semantic);
            return RACE_OK;
        } catch (...) {
            self.exception = std::current_exception();
            return RACE_CANCELLED;
        }
    }
};

/// Gives `read` the table of C functions that stands for `semantic`.
template <class Read> void feed(Semantic &semantic, Supplies supplies, Read read) {
    Recovery recovery{semantic, supplies, nullptr};
    auto table = sized<race_semantic>();
    table.context = &recovery;
    table.entry = [](void *context, const race_entry *entry) {
        return Recovery::run(context, [=](Semantic &target) { target.entry(Entry(*entry)); });
    };
    table.supplied = [](void *context, std::uint32_t type, const void *data, std::size_t len) {
        return Recovery::run(context, [=](Semantic &target) { target.supplied(type, Bytes(data, len)); });
    };
    if (supplies == Supplies::no || semantic.needs_only_keys()) table.supplied = nullptr;
    table.gap = [](void *context, const race_gap *gap) {
        race_gap told = *gap;
        if (told.cause == RACE_GAP_EXPIRED)
            told.is_damage = static_cast<Recovery *>(context)->supplies == Supplies::yes;
        return Recovery::run(context, [&](Semantic &target) { target.gap(told); });
    };
    const race_status status = read(&table);
    if (recovery.exception) std::rethrow_exception(recovery.exception);
    check(status);
}

} // namespace detail

inline void Reader::feed(Semantic &semantic) {
    detail::feed(semantic, detail::Supplies::unknown,
                 [this](const race_semantic *table) { return race_reader_feed(handle_.get(), table); });
}

/// A log as it was when it was opened for reading. Each call is its namesake in race.h.
class Log {
public:
    explicit Log(const std::string &dir) : handle_(detail::open<race_log>(race_log_open, dir.c_str())) {}

    Reader read(const Query &query = Query()) const { return reader(race_log_read, query); }
    Reader state(const Query &query = Query()) const { return reader(race_log_state, query); }
    Reader state_before(const Query &query) const { return reader(race_log_state_before, query); }

    Reader state_at_time(race_time time, const Query &query = Query()) const {
        return reader(race_log_state_at_time, query, time);
    }

    Reader state_at_offset(race_offset offset, const Query &query = Query()) const {
        return reader(race_log_state_at_offset, query, offset);
    }

    /// The reader that it returns goes on from exactly where the recovery ended, for a standby to wait on and feed.
    template <class S, class = typename std::enable_if<std::is_convertible<S *, Semantic *>::value>::type>
    Reader recover(S &semantic) const {
        return recover(semantic, detail::supplies(semantic, 0));
    }

    /// For a class whose base is private.
    Reader recover(Semantic &semantic) const { return recover(semantic, detail::Supplies::unknown); }

    Cursor cursor(const std::string &name) const {
        return Cursor(detail::open<race_cursor>(race_cursor_open, get(), name.c_str()));
    }

    void remove_cursor(const std::string &name) const { check(race_cursor_remove(get(), name.c_str())); }

    race_log_info info() const {
        auto info = detail::sized<race_log_info>();
        check(race_log_get_info(get(), &info));
        return info;
    }

    /// Throws if the log is damaged.
    void verify() const { check(race_log_verify(get())); }

    /// The handle, for the calls of race.h.
    const race_log *get() const noexcept { return handle_.get(); }

private:
    Reader recover(Semantic &semantic, detail::Supplies supplies) const {
        race_reader *reader = nullptr;
        detail::feed(semantic, supplies,
                     [&](const race_semantic *table) { return race_log_recover_and_follow(get(), table, &reader); });
        return Reader(detail::Handle<race_reader>(reader));
    }

    template <class Function, class... Place> Reader reader(Function open, const Query &query, Place... place) const {
        const Query stored = query.in(get());
        const race_query view = stored.get();
        return Reader(detail::open<race_reader>(open, get(), place..., &view));
    }

    detail::Handle<race_log> handle_;
};

} // namespace race

#endif
