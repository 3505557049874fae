// What the measures of statements record: "order {} filled {} @ {} on {}".
#pragma once

#include <cstdint>
#include <string>

namespace bench {

// A recorder has it as a member, so that the compiler does not know the values. One thread uses it.
struct Order {
    uint64_t id = 1'000'000'000;
    int lots = 300;
    double price = 101.25;
    std::string venue = "XNAS";
};

} // namespace bench
