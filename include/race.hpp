// RACE, a flight recorder: the C++11 interface, a header-only layer on race.h.
// The manual is docs/c-api.md.
//
//     race::Logger logger("app.race");
//     RACE_INFO(logger, "{} opens at {:.2f}", symbol, price);   // from C++14 on
//     logger.put(QUOTE, "ACME", Quote{101.5, 300}).check();
//     logger.close();
//
//     for (const race::Entry &entry : race::Log("app.race").state())
//         show(entry.key().str(), entry.as<Quote>());
//
// Appends never throw, so that destructors may make them: they return a race::Result.
// Every other call throws race::Error.

#ifndef RACE_HPP
#define RACE_HPP

#include "race/log.hpp"
#include "race/logger.hpp"
#include "race/statement.hpp"

#endif
