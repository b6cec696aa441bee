#pragma once

#include <functional>
#include <string>

#include "headrace/tensor/tensor.h"

namespace headrace {

// Looks at tensors during runs. Each watched tensor becomes an instruction, so a program without a watcher pays
// nothing.
class Watcher {
 public:
  // Called with each value of one tensor, from any thread. The tensor is valid only during the call.
  using Probe = std::function<void(const Tensor&)>;

  virtual ~Watcher() = default;

  // Asked while a program compiles, for each tensor by the user's name (`node:0`). An empty probe declines it.
  virtual Probe Watch(const std::string& tensor) = 0;
};

}  // namespace headrace
