#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/base/function_ref.h"
#include "headrace/base/mutex.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Counts the writes to variables that some program had taken as constants. A program from an earlier count is stale.
using Epoch = std::atomic<uint64_t>;

// A resource or reference variable.
class Variable final : public Object {
 public:
  static constexpr std::string_view kKind = "a variable";

  Variable(std::string name, std::shared_ptr<Epoch> epoch) : name_(std::move(name)), epoch_(std::move(epoch)) {}
  std::string_view kind() const override { return kKind; }
  const std::string& name() const { return name_; }

  bool initialized() const;
  // Shares the elements, which no later write changes. Throws FAILED_PRECONDITION if nothing was assigned yet.
  Tensor Read() const;
  // Lets `assign` replace the value, which is not valid() at first. No other write comes between.
  void Assign(FunctionRef<void(Tensor&)> assign);
  // Lets `update` change the elements in place. They are copied first if a reader still has them. Throws as Read does.
  void Update(FunctionRef<void(Tensor&)> update);

  // The value for a program to take as a constant; the next write advances the epoch. Nothing if there is no value, or
  // if the variable is written so often that compiling anew each time would not pay.
  std::optional<Tensor> Freeze();

 private:
  void CheckInitialized() const;

  std::string name_;
  std::shared_ptr<Epoch> epoch_;
  mutable Mutex mutex_;
  Tensor value_;
  bool frozen_ = false;
  int thaws_ = 0;
};

// The resources of one session, by container and name. Safe from many threads.
class Resources {
 public:
  using Make = FunctionRef<std::shared_ptr<Object>()>;

  // Resources of different kinds may share a name.
  std::shared_ptr<Object> FindOrMake(std::string_view kind, std::string_view container, std::string_view name,
                                     Make make);
  std::shared_ptr<Object> FindOrMakeVariable(std::string_view container, std::string_view name);
  void Clear();

  const std::shared_ptr<Epoch>& epoch() const { return epoch_; }

 private:
  std::shared_ptr<Epoch> epoch_ = std::make_shared<Epoch>(0);
  Mutex mutex_;
  std::map<std::array<std::string, 3>, std::shared_ptr<Object>> objects_;
};

}  // namespace headrace
