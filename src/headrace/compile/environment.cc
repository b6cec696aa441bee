#include "headrace/compile/environment.h"

namespace headrace {

std::shared_ptr<const void> DerivedCache::Find(const Tensor& constant, std::string_view tag,
                                               FunctionRef<std::shared_ptr<const void>()> make) {
  const Lock lock(mutex_);
  std::weak_ptr<const void>& entry = entries_[{constant.bytes(), StrCat(tag, constant.dtype(), constant.shape())}];
  if (std::shared_ptr<const void> found = entry.lock()) return found;
  // The constant is held too, or its address could come to mean other elements.
  auto both = std::make_shared<std::pair<Tensor, std::shared_ptr<const void>>>(constant, make());
  std::shared_ptr<const void> derived(both, both->second.get());
  entry = derived;
  return derived;
}

}  // namespace headrace
