#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "headrace/base/function_ref.h"
#include "headrace/graph/attr_value.h"
#include "headrace/graph/run_context.h"

namespace headrace {

class Resources;

// A function of the graph's library, ready to call. It is safe from many threads and may outlive its session.
class Function {
 public:
  virtual ~Function() = default;

  virtual std::span<const DataType> result_types() const = 0;
  // Takes the arguments, so that the body can be their sole owner, and fills `results` with owned tensors.
  // Throws if the number or types of either are not the function's.
  virtual void Call(const RunState& state, std::span<Tensor> args, std::span<Tensor> results) const = 0;
};

// What is known of a node when its kernel is made.
class KernelSetup {
 public:
  virtual ~KernelSetup() = default;

  // The node's name, which is unique in its session.
  virtual std::string_view name() const = 0;
  virtual const Attrs& attrs() const = 0;
  virtual int num_inputs() const = 0;
  virtual int num_outputs() const = 0;
  // A reference's is kResource.
  virtual DataType input_type(int i) const = 0;
  virtual DataType output_type(int i) const = 0;
  // Input i if it is the same on every run, or null.
  virtual const Tensor* Constant(int i) const = 0;
  // What the rewrite that made the node attached to it.
  virtual const void* detail() const = 0;

  // The session's variables and tables. A kernel may keep the objects that it finds there, but not the collection.
  virtual Resources& resources() const = 0;

  // `constants` may give, by position, arguments that are the same on every call, and null for the others. They are
  // folded into the body, and what a call passes in their place is ignored.
  virtual std::shared_ptr<const Function> PrepareFunction(const FunctionName& function,
                                                          std::span<const Tensor* const> constants) const = 0;

  // What `make` derives from a constant, such as packed weights. The session's programs share one per constant and
  // `tag`.
  template <class T>
  std::shared_ptr<const T> Derived(const Tensor& constant, std::string_view tag, FunctionRef<T()> make) const {
    return std::static_pointer_cast<const T>(FindDerived(constant, tag, [&] { return std::make_shared<T>(make()); }));
  }

 protected:
  virtual std::shared_ptr<const void> FindDerived(const Tensor& constant, std::string_view tag,
                                                  FunctionRef<std::shared_ptr<const void>()> make) const = 0;
};

}  // namespace headrace
