#pragma once

#include "headrace/base/file_policy.h"
#include "headrace/compile/options.h"

namespace headrace {

struct SessionOptions {
  // How many threads one run may use, the caller's included. 0 takes all the CPUs that the process may use.
  int threads = 0;
  // What the graph's ops may read and write, besides the paths that a run is fed.
  FilePolicy files = FilePolicy::FromEnvironment();
  CompileOptions compile = {};
};

}  // namespace headrace
