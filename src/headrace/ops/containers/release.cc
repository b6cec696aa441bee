#include "headrace/ops/containers/release.h"

#include <utility>

namespace headrace {

void ReleaseContents(std::vector<Tensor> contents) noexcept {
  static thread_local std::vector<Tensor>* pending = nullptr;
  if (pending != nullptr) {
    for (Tensor& tensor : contents) {
      if (HoldsObjects(tensor.dtype())) pending->push_back(std::move(tensor));
    }
    return;
  }
  pending = &contents;
  while (!contents.empty()) {
    const Tensor last = std::move(contents.back());
    contents.pop_back();
  }
  pending = nullptr;
}

}  // namespace headrace
