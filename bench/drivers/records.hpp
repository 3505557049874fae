// What the measures of records append. records.rs has the same.
#pragma once

#include <race.hpp>

namespace records {

enum class Side { buy, sell };
RACE_ENUM(Side, buy, sell)

// 32 bytes.
struct Quote {
    uint64_t id = 1'000'000'000;
    race::Decimal<4> price{1'012'500};
    std::chrono::system_clock::time_point at;
    int32_t lots = 300;
    uint32_t venue = 7;
};
RACE_RECORD(Quote, id, price, at, lots, venue)

// 64 bytes.
struct Order {
    uint64_t id = 1'000'000'000;
    race::Decimal<4> price{1'012'500};
    Side side = Side::sell;
    std::string venue = "XNAS";
    std::vector<uint32_t> fills = std::vector<uint32_t>(8, 300);
};
RACE_RECORD(Order, id, price, side, venue, fills)

} // namespace records
