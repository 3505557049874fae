// Options, and the two strategies. Part of race.hpp.

#ifndef RACE_OPTIONS_HPP
#define RACE_OPTIONS_HPP

#include <cstdint>
#include <memory>
#include <string>

#include "error.hpp"

namespace race {

/// When the queue counts as full, and what follows: see race_queue_strategy.
class QueueStrategy {
public:
    virtual ~QueueStrategy() = default;

    virtual void levels(std::uint64_t /*capacity_bytes*/, std::uint64_t & /*discard_bytes*/,
                        std::uint64_t & /*full_bytes*/) noexcept {}
    virtual race_reaction on_timeout() noexcept { return RACE_FAIL_FAST; }
};

/// When one part ends and the next begins: see race_switch_strategy.
class SwitchStrategy {
public:
    virtual ~SwitchStrategy() = default;

    virtual void limits(const race_part &part, std::uint64_t &soft_bytes, std::uint64_t &hard_bytes) noexcept = 0;
};

/// The settings of a logger.
class Options {
public:
    Options() : handle_(race_options_new()) {}

    /// Sets an option, such as "queue-size" to "64MiB".
    Options &set(const std::string &name, const std::string &value) {
        check(race_options_set(get(), name.c_str(), value.c_str()));
        return *this;
    }

    Options &queue_strategy(std::unique_ptr<QueueStrategy> strategy) {
        auto table = detail::sized<race_queue_strategy>();
        table.levels = [](void *self, std::uint64_t capacity, std::uint64_t *discard, std::uint64_t *full) {
            static_cast<QueueStrategy *>(self)->levels(capacity, *discard, *full);
        };
        table.on_timeout = [](void *self) { return static_cast<QueueStrategy *>(self)->on_timeout(); };
        return adopt(race_options_set_queue_strategy, table, std::move(strategy));
    }

    Options &switch_strategy(std::unique_ptr<SwitchStrategy> strategy) {
        auto table = detail::sized<race_switch_strategy>();
        table.limits = [](void *self, const race_part *part, std::uint64_t *soft, std::uint64_t *hard) {
            static_cast<SwitchStrategy *>(self)->limits(*part, *soft, *hard);
        };
        return adopt(race_options_set_switch_strategy, table, std::move(strategy));
    }

    /// The handle, for the calls of race.h.
    race_options *get() const noexcept { return handle_.get(); }

private:
    template <class Setter, class Table, class Strategy>
    Options &adopt(Setter setter, Table table, std::unique_ptr<Strategy> strategy) {
        table.context = strategy.get();
        table.release = [](void *self) { delete static_cast<Strategy *>(self); };
        check(setter(get(), strategy ? &table : nullptr));
        strategy.release();
        return *this;
    }

    detail::Handle<race_options> handle_;
};

} // namespace race

#endif
