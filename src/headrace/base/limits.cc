#include "headrace/base/limits.h"

#include <unistd.h>

namespace headrace {

int64_t MaxTensorBytes() {
  static const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

}  // namespace headrace
