// Entries, and stepping through them. Part of race.hpp.

#ifndef RACE_READER_HPP
#define RACE_READER_HPP

#include <chrono>
#include <cstdint>
#include <functional>
#include <iterator>
#include <string>

#include "bytes.hpp"
#include "error.hpp"

namespace race {

/// A view of an entry, valid until its reader moves on.
class Entry {
public:
    explicit Entry(const race_entry &entry = detail::sized<race_entry>(), race_reader *reader = nullptr) noexcept
        : entry_(entry), reader_(reader) {}

    /// 0 if it is still in a dead writer's queue.
    race_offset offset() const noexcept { return entry_.offset; }
    race_time time() const noexcept { return entry_.time; }
    std::uint32_t type() const noexcept { return entry_.type; }
    /// Empty unless the type is declared.
    Bytes type_name() const noexcept { return Bytes(entry_.type_name, entry_.type_name_len); }
    bool has_key() const noexcept { return entry_.key != nullptr; }
    Bytes key() const noexcept { return Bytes(entry_.key, entry_.key_len); }
    bool is_delete() const noexcept { return (entry_.flags & RACE_DELETED) != 0; }
    /// Whether it is the first, and the last, that the reader gives of its batch. An entry in no batch is both.
    bool begins_batch() const noexcept { return (entry_.flags & RACE_CONTINUES) == 0; }
    bool ends_batch() const noexcept { return (entry_.flags & RACE_MORE) == 0; }
    Bytes payload() const noexcept { return Bytes(entry_.data, entry_.len); }

    /// The key as a number. Throws unless a T can hold it. One from before its type declared such keys is a T's own
    /// bytes, as an append of a T left them.
    template <class T> T key_as() const {
        auto key = detail::sized<race_value>();
        const race_status status = race_entry_key(&entry_, &key);
        if (status == RACE_INVALID_ARGUMENT && entry_.key_len == sizeof(T)) {
            auto bytes = static_cast<detail::Input>(entry_.key);
            return detail::take_number<T>(bytes);
        }
        check(status);
        const std::uint64_t bits = key.unsigned_value | static_cast<std::uint64_t>(key.signed_value);
        const T number = static_cast<T>(bits);
        if (static_cast<std::uint64_t>(number) != bits || (number < T(1) && number != T(0)) != (key.signed_value < 0))
            throw Error(RACE_INVALID_ARGUMENT, "the key is out of the range of this type");
        return number;
    }

    /// The payload as a struct that RACE_RECORD describes, whichever version of the program wrote it. Fields are found
    /// by name, and those that the entry lacks are as in T(). Throws, naming the field, if one cannot be converted.
    template <class T> typename std::enable_if<detail::IsRecord<T>::value, T>::type as() const {
        T record = T();
        read(record);
        return record;
    }

    /// The same, into an object whose fields are the defaults.
    template <class T> void read(T &record) const { detail::read_by_name(entry_, record); }

    /// The payload as a plain struct that has no description, in place. Throws if it has another size, but
    /// cannot tell another layout of the same size.
    template <class T>
    typename std::enable_if<!detail::IsRecord<typename std::remove_cv<T>::type>::value, const T &>::type as() const {
        static_assert(detail::IsPlain<T>::value && alignof(T) <= 8, "a payload is plain bytes, aligned to 8");
        if (entry_.len != sizeof(T))
            throw Error(RACE_INVALID_ARGUMENT, "the payload has " + std::to_string(entry_.len) +
                                                   " bytes, but the type has " + std::to_string(sizeof(T)));
        return *static_cast<const T *>(entry_.data);
    }

    /// For the calls of race.h.
    const race_entry *get() const noexcept { return &entry_; }

    bool is_statement() const noexcept { return entry_.type == RACE_TYPE_STATEMENT; }

    /// Renders it. Throws unless it is a statement.
    race_statement statement() const {
        auto statement = detail::sized<race_statement>();
        check(race_reader_statement(reader_, &statement));
        return statement;
    }

    /// An argument of a statement.
    race_value argument(std::size_t index) const {
        auto value = detail::sized<race_value>();
        check(race_reader_argument(reader_, index, &value));
        return value;
    }

private:
    race_entry entry_;
    race_reader *reader_;
};

class Semantic;

/// The entries of a range or of a state, for a range-for. A second loop goes on after the last
/// entry that the first one saw, which is how to follow a log.
///
/// A gap throws an Error with RACE_GAP, unless on_gap has been given a handler.
class Reader {
public:
    using GapHandler = std::function<void(const race_gap &)>;

    class iterator {
    public:
        using iterator_category = std::input_iterator_tag;
        using value_type = Entry;
        using difference_type = std::ptrdiff_t;
        using pointer = const Entry *;
        using reference = const Entry &;

        explicit iterator(Reader *reader = nullptr) noexcept : reader_(reader) {}

        reference operator*() const noexcept { return reader_->entry_; }
        pointer operator->() const noexcept { return &reader_->entry_; }
        bool operator==(iterator other) const noexcept { return reader_ == other.reader_; }
        bool operator!=(iterator other) const noexcept { return reader_ != other.reader_; }
        void operator++(int) { ++*this; }

        iterator &operator++() {
            if (!reader_->next()) reader_ = nullptr;
            return *this;
        }

    private:
        Reader *reader_;
    };

    explicit Reader(detail::Handle<race_reader> handle) noexcept : handle_(std::move(handle)) {}

    iterator begin() { return ++iterator(this); }
    iterator end() noexcept { return iterator(); }

    /// Hands each gap to `handler`, and reads on.
    Reader &on_gap(GapHandler handler) & {
        on_gap_ = std::move(handler);
        return *this;
    }

    /// By value, so that a range-for keeps the temporary alive.
    Reader on_gap(GapHandler handler) && { return std::move(on_gap(std::move(handler))); }

    /// Gives `semantic` all that there is for now, gaps too.
    inline void feed(Semantic &semantic);

    /// Sleeps until there is more to read. False if the timeout or a signal came first.
    bool wait(std::chrono::duration<std::uint32_t, std::milli> timeout) {
        return more(race_reader_wait(handle_.get(), timeout.count()));
    }

    /// Where to resume: for Cursor::commit or Query::from.
    race_offset position() const {
        race_offset position = 0;
        check(race_reader_position(handle_.get(), &position));
        return position;
    }

private:
    static bool more(race_status status) {
        if (status != RACE_END) check(status);
        return status == RACE_OK;
    }

    bool next() {
        auto entry = detail::sized<race_entry>();
        race_status status;
        while ((status = race_reader_next(handle_.get(), &entry)) == RACE_GAP && on_gap_) {
            auto gap = detail::sized<race_gap>();
            check(race_reader_gap(handle_.get(), &gap));
            on_gap_(gap);
        }
        entry_ = Entry(entry, handle_.get());
        return more(status);
    }

    detail::Handle<race_reader> handle_;
    GapHandler on_gap_;
    Entry entry_;
};

} // namespace race

#endif
