#pragma once

namespace headrace {

// The CPUs that this process may use: its affinity mask, capped by its cgroup's quota.
int AvailableCpus();

}  // namespace headrace
