#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "headrace/base/export.h"

namespace headrace {

enum class Access { kRead, kWrite };

// The files that a model's ops may touch. A model is data from someone else, so the default is none.
class HEADRACE_API FilePolicy {
 public:
  // Allows the folders in HEADRACE_ALLOW_READ and HEADRACE_ALLOW_WRITE.
  static FilePolicy FromEnvironment();

  // Allows a file, or all that is below a folder once links are followed. What may be written may be read.
  void Allow(Access access, const std::string& path);
  // Allows reading by exactly this name, wherever it links to: model caches keep their files as links.
  void AllowName(std::string path);

  bool Allows(Access access, std::string_view path) const;

 private:
  std::vector<std::string> readable_;
  std::vector<std::string> writable_;
  std::vector<std::string> names_;
};

// Whether a caller who fed the string `fed` has named `path`: itself, or a part of the checkpoint that it is the prefix
// of.
bool FedPathCovers(std::string_view fed, std::string_view path);

}  // namespace headrace
