#pragma once

#include <string>
#include <string_view>

#include "headrace/base/error.h"
#include "tensorflow/c/c_api.h"

struct TF_Status {
  TF_Code code = TF_OK;
  std::string message;
};

namespace headrace::c_api {

// Runs `body` and sets the status, so that no exception crosses into C.
template <class Body>
void Guard(TF_Status* status, const Body& body) noexcept {
  try {
    body();
    status->code = TF_OK;
    status->message.clear();
  } catch (const std::exception&) {
    const Error error = CurrentError();
    status->code = static_cast<TF_Code>(error.code());
    status->message = error.message();
  }
}

inline std::string_view BytesOf(const TF_Buffer& buffer) {
  return {static_cast<const char*>(buffer.data), buffer.length};
}

// Gives an empty buffer a copy of the bytes.
void FillBuffer(TF_Buffer& buffer, std::string_view bytes);

}  // namespace headrace::c_api
