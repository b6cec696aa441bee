#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "headrace/simd/isa.h"

namespace headrace {

// Runs `body` once on each instruction set that this CPU has.
template <class Body>
void ForEachIsa(const Body& body) {
  for (const simd::Isa isa : simd::SupportedIsas()) {
    const std::string name(ToString(isa));
    SCOPED_TRACE(name);
    setenv("HEADRACE_ISA", name.c_str(), 1);
    simd::ChooseIsa();
    body();
  }
  unsetenv("HEADRACE_ISA");
}

}  // namespace headrace
