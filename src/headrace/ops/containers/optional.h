#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/ops/containers/release.h"
#include "headrace/tensor/tensor.h"

namespace headrace {

// Some tensors, or nothing. It never changes.
class Optional final : public Object {
 public:
  static constexpr std::string_view kKind = "an optional";
  using Components = std::optional<std::vector<Tensor>>;

  // A variant scalar that holds the components, or nothing for std::nullopt.
  static Tensor Wrap(Components components) {
    return Tensor::OfObject(DataType::kVariant, std::make_shared<Optional>(std::move(components)));
  }

  explicit Optional(Components components) : components_(std::move(components)) {}
  ~Optional() override {
    if (components_) ReleaseContents(std::move(*components_));
  }
  std::string_view kind() const override { return kKind; }

  const Components& components() const { return components_; }

 private:
  Components components_;
};

}  // namespace headrace
