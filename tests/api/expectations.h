#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "headrace/base/error.h"
#include "headrace/base/function_ref.h"

namespace headrace {

inline void ExpectError(FunctionRef<void()> work, std::string_view words, Code code = Code::kInvalidArgument) {
  try {
    work();
    ADD_FAILURE() << "there was no error that says: " << words;
  } catch (const Error& error) {
    EXPECT_NE(error.message().find(words), std::string::npos) << error.message() << "\ndoes not say: " << words;
    EXPECT_EQ(error.code(), code) << error.message();
  }
}

}  // namespace headrace
