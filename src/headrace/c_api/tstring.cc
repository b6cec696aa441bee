// Clients compile TensorFlow's own inline functions against this layout, so it is part of the ABI.
#include "headrace/c_api/tstring.h"

#include <cstdlib>
#include <cstring>

#include "headrace/base/small_copy.h"

namespace headrace::c_api {
namespace {

// The low two bits of the first byte. The size is in the bits above them.
enum class Form : uint8_t {
  kSmall = 0,   // One byte of size, then the bytes and a NUL.
  kLarge = 1,   // Eight bytes of size, the capacity, and memory from malloc.
  kOffset = 2,  // Four bytes of size, and four of distance from the string itself to its bytes.
  kView = 3,    // Eight bytes of size, and a pointer.
};

constexpr size_t kLongestSmall = sizeof(TF_TString) - 2;

Form FormOf(const TF_TString& string) { return static_cast<Form>(string.opaque[0] & 3); }

char* PointerIn(const TF_TString& string, int word) {
  char* pointer = nullptr;
  std::memcpy(static_cast<void*>(&pointer), &string.opaque[word], sizeof(pointer));
  return pointer;
}

}  // namespace

std::string_view ViewOf(const TF_TString& string) {
  const char* self = reinterpret_cast<const char*>(&string);
  const uint64_t first = string.opaque[0];
  switch (FormOf(string)) {
    case Form::kSmall:
      return {self + 1, (first & 0xFF) >> 2};
    case Form::kLarge:
      return {PointerIn(string, 2), first >> 2};
    case Form::kOffset:
      return {self + (first >> 32), (first & 0xFFFFFFFF) >> 2};
    default:
      return {PointerIn(string, 1), first >> 2};
  }
}

void PointAt(TF_TString& string, std::string_view bytes) {
  if (bytes.size() > kLongestSmall) {
    string = {{bytes.size() << 2 | static_cast<uint64_t>(Form::kView), reinterpret_cast<uintptr_t>(bytes.data()), 0}};
    return;
  }
  string = {{bytes.size() << 2, 0, 0}};
  CopyBytes(bytes.data(), reinterpret_cast<char*>(&string) + 1, bytes.size());
}

}  // namespace headrace::c_api

using headrace::c_api::Form;

void TF_StringInit(TF_TString* string) { *string = {}; }

void TF_StringDealloc(TF_TString* string) {
  if (headrace::c_api::FormOf(*string) == Form::kLarge) std::free(headrace::c_api::PointerIn(*string, 2));
  *string = {};
}

void TF_StringCopy(TF_TString* string, const char* bytes, size_t size) {
  TF_TString copy{};
  if (size <= headrace::c_api::kLongestSmall) {
    headrace::c_api::PointAt(copy, {bytes, size});
  } else if (auto* memory = static_cast<char*>(std::malloc(size + 1))) {
    std::memcpy(memory, bytes, size);
    memory[size] = '\0';
    copy = {{size << 2 | static_cast<uint64_t>(Form::kLarge), size, reinterpret_cast<uintptr_t>(memory)}};
  }
  TF_StringDealloc(string);
  *string = copy;
}

const char* TF_StringGetDataPointer(const TF_TString* string) { return headrace::c_api::ViewOf(*string).data(); }
size_t TF_StringGetSize(const TF_TString* string) { return headrace::c_api::ViewOf(*string).size(); }
