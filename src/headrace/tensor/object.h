#pragma once

#include <memory>
#include <string_view>

#include "headrace/base/error.h"

namespace headrace {

// What an element of a resource or variant tensor points at: a variable, a table, a tensor list, a dataset.
// A resource is shared and guards itself with a Mutex. A variant is a value: only its sole owner may change it.
// Create objects with std::make_shared. Each class has a `static constexpr std::string_view kKind` that kind() returns.
class HEADRACE_API Object : public std::enable_shared_from_this<Object> {
 public:
  virtual ~Object() = default;

  // For messages, with its article: "a tensor list".
  virtual std::string_view kind() const = 0;
};

// Throws if the object is absent or of another kind.
template <class T>
T& ObjectCast(Object* object) {
  T* typed = dynamic_cast<T*>(object);
  if (typed == nullptr) throw InvalidArgument("expected ", T::kKind, ", but got ", object ? object->kind() : "nothing");
  return *typed;
}

}  // namespace headrace
