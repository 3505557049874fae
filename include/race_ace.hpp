// RACE for programs on ACE: header-only, and valid C++98. The manual is docs/ace.md.
//
// race::ace::Backend records what ACE_DEBUG and ACE_ERROR say.
// race::ace::copy and race::ace::take record a chain of ACE_Message_Blocks.

#ifndef RACE_ACE_HPP
#define RACE_ACE_HPP

#include "race/ace_backend.hpp"
#include "race/ace_blocks.hpp"

#endif
