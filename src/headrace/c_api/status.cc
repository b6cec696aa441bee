#include "headrace/c_api/status.h"

#include <cstdlib>
#include <new>

namespace headrace::c_api {

void FillBuffer(TF_Buffer& buffer, std::string_view bytes) {
  char* copy = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (copy == nullptr) throw std::bad_alloc();
  bytes.copy(copy, bytes.size());
  buffer = {copy, bytes.size(), [](void* data, size_t /*length*/) { std::free(data); }};
}

}  // namespace headrace::c_api

TF_Status* TF_NewStatus() { return new (std::nothrow) TF_Status; }
void TF_DeleteStatus(TF_Status* status) { delete status; }
TF_Code TF_GetCode(const TF_Status* status) { return status->code; }
const char* TF_Message(const TF_Status* status) { return status->message.c_str(); }

TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length) {
  TF_Status status;
  TF_Buffer filled{};
  headrace::c_api::Guard(&status,
                         [&] { headrace::c_api::FillBuffer(filled, {static_cast<const char*>(bytes), length}); });
  return status.code == TF_OK ? new (std::nothrow) TF_Buffer(filled) : nullptr;
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data_deallocator != nullptr) {
    buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  }
  delete buffer;
}
