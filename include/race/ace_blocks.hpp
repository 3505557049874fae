// Chains of ACE_Message_Blocks as entries. Part of race_ace.hpp.

#ifndef RACE_ACE_BLOCKS_HPP
#define RACE_ACE_BLOCKS_HPP

#include <vector>

#include "ace/Message_Block.h"

#include "../race.h"

namespace race {
namespace ace {
namespace detail {

/// The unread bytes of each link of a chain. Few links cost no allocation.
class Links {
public:
    explicit Links(const ACE_Message_Block *chain) : few_(), count_(0) {
        for (const ACE_Message_Block *link = chain; link; link = link->cont(), ++count_) {
            const race_slice slice = {link->rd_ptr(), link->length()};
            if (count_ == FEW) many_.assign(few_, few_ + FEW);
            if (count_ < FEW)
                few_[count_] = slice;
            else
                many_.push_back(slice);
        }
    }

    /// No chain at all is NULL with a count, which race.h refuses.
    const race_slice *data() const { return count_ == 0 ? 0 : count_ <= FEW ? few_ : &many_[0]; }
    size_t count() const { return count_ == 0 ? 1 : count_; }

private:
    static const size_t FEW = 8;

    race_slice few_[FEW];
    std::vector<race_slice> many_;
    size_t count_;
};

/// Whether another thread may keep the chain, and release it. Reference counts are not locked by
/// default, so a shared data block rules that out, and so does memory that the chain only wraps.
/// So does a lock, whose owner may be gone by the time of the release.
inline bool stands_alone(ACE_Message_Block *chain) {
    for (ACE_Message_Block *link = chain; link; link = link->cont()) {
        const bool borrowed = ((link->flags() | link->self_flags()) & ACE_Message_Block::DONT_DELETE) != 0;
        if (borrowed || link->locking_strategy() || link->reference_count() != 1) return false;
    }
    return true;
}

inline void release_chain(void *chain) { ACE_Message_Block::release(static_cast<ACE_Message_Block *>(chain)); }

} // namespace detail

/// Appends a copy of each link's rd_ptr()..wr_ptr(), along cont(), as one entry. The chain stays yours.
inline race_status copy(race_logger *logger, const race_draft &draft, const ACE_Message_Block *chain,
                        race_ticket *ticket_or_null = 0) {
    const detail::Links links(chain);
    return race_gather(logger, &draft, links.data(), links.count(), 0, ticket_or_null);
}

/// Appends the same entry by reference, and releases the chain, whatever the status. That happens
/// on the logger's thread, so its allocators must be thread-safe, as ACE's default one is, and
/// outlive the next flush. A chain that shares or borrows memory, or has a lock, is copied and
/// released on this thread instead.
inline race_status take(race_logger *logger, const race_draft &draft, ACE_Message_Block *chain,
                        race_ticket *ticket_or_null = 0) {
    if (!detail::stands_alone(chain)) {
        const race_status status = copy(logger, draft, chain, ticket_or_null);
        chain->release();
        return status;
    }
    race_callbacks callbacks;
    RACE_INIT(callbacks);
    callbacks.context = chain;
    callbacks.release = detail::release_chain;
    const detail::Links links(chain);
    return race_dump(logger, &draft, links.data(), links.count(), &callbacks, ticket_or_null);
}

} // namespace ace
} // namespace race

#endif
