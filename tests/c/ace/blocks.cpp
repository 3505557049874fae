// Chains of ACE_Message_Blocks, in C++98.

#include <race_ace.hpp>

#include "../logs.h"

namespace {

const race_draft DRAFT = draft_of(1, 0);

/// One link for each letter, with a byte that has been read before it and room after it.
ACE_Message_Block *chain_of(const char *letters) {
    if (!*letters) return 0;
    ACE_Message_Block *link = new ACE_Message_Block(16);
    link->copy("#", 1);
    link->copy(letters, 1);
    link->rd_ptr(1);
    link->cont(chain_of(letters + 1));
    return link;
}

void a_copy_takes_the_unread_bytes_of_each_link_and_leaves_the_chain() {
    race_logger *logger = open_small();
    const char *const TEXTS[] = {"a", "eightxxx", "ninexxxxx", "many-more-than-eight"};
    for (size_t index = 0; index < COUNT(TEXTS); ++index) {
        ACE_Message_Block *chain = chain_of(TEXTS[index]);
        OK(race::ace::copy(logger, DRAFT, chain));
        EQUAL(chain->total_length(), strlen(TEXTS[index]));
        chain->release();
    }
    EXPECT(race::ace::copy(logger, DRAFT, 0), RACE_INVALID_ARGUMENT);
    OK(race_close(logger));
    SAME_TEXT(whole_log(), "a eightxxx ninexxxxx many-more-than-eight");
}

class Watched : public ACE_Message_Block {
public:
    explicit Watched(int &released) : ACE_Message_Block(16), released_(released) { copy("head:", 5); }
    virtual ~Watched() { ++released_; }

private:
    int &released_;
};

void a_taken_chain_is_held_until_it_is_written_or_refused() {
    race_logger *logger = open_small();
    int released = 0;
    ACE_Message_Block *chain = new Watched(released);
    chain->cont(chain_of("tail"));
    stall stalled;
    stall_begin(&stalled, logger);
    OK(race::ace::take(logger, DRAFT, chain));
    CHECK(released == 0 && counters_of(logger).reference_bytes == 9);
    stall_end(&stalled);
    OK(race_shutdown(logger));
    EQUAL(released, 1);
    EXPECT(race::ace::take(logger, DRAFT, new Watched(released)), RACE_CLOSED);
    EQUAL(released, 2);
    EXPECT(race::ace::take(logger, DRAFT, 0), RACE_INVALID_ARGUMENT);
    OK(race_close(logger));
    SAME_TEXT(whole_log(), "stall head:tail");
}

void a_chain_that_shares_or_borrows_memory_is_copied_and_released_at_once() {
    race_logger *logger = open_small();
    stall stalled;
    stall_begin(&stalled, logger);

    ACE_Message_Block *shared = chain_of("s");
    OK(race::ace::take(logger, DRAFT, shared->duplicate()));
    EQUAL(shared->reference_count(), 1);
    *shared->rd_ptr() = '!';
    shared->release();

    char mine[] = "mine";
    ACE_Message_Block *chain = chain_of("b");
    chain->cont(new ACE_Message_Block(mine, 4));
    chain->cont()->wr_ptr(4);
    OK(race::ace::take(logger, DRAFT, chain));
    memset(mine, '!', 4);

    stall_end(&stalled);
    OK(race_close(logger));
    SAME_TEXT(whole_log(), "stall s bmine");
}

} // namespace

int ACE_TMAIN(int, ACE_TCHAR *[]) {
    RUN(a_copy_takes_the_unread_bytes_of_each_link_and_leaves_the_chain);
    RUN(a_taken_chain_is_held_until_it_is_written_or_refused);
    RUN(a_chain_that_shares_or_borrows_memory_is_copied_and_released_at_once);
    return 0;
}
