#pragma once

#include <string_view>

namespace headrace {

// What a serialized ConfigProto asks for.
struct SessionConfig {
  static SessionConfig Parse(std::string_view bytes);

  int threads = 0;  // 0 if it does not say.
  bool optimize = true;
};

}  // namespace headrace
