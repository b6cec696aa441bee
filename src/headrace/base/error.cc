#include "headrace/base/error.h"

#include <array>
#include <new>
#include <stdexcept>
#include <utility>

namespace headrace {

std::string_view ToString(Code code) {
  static constexpr std::array<std::string_view, 17> kNames = {
      "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
      "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
      "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
      "DATA_LOSS", "UNAUTHENTICATED"};
  const auto index = static_cast<size_t>(code);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";
}

Error::Error(Code code, std::string message) : code_(code), message_(std::move(message)) {}

Error::Error(Code code, std::initializer_list<TextPiece> message) : Error(code, JoinPieces(message)) {}

Error Error::In(std::string_view context) const { return {code_, StrCat(context, ": ", message_)}; }

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("out of memory");
  } catch (const std::length_error&) {
    return ResourceExhausted("out of memory");
  } catch (const std::exception& error) {
    return Internal(error.what());
  }
}

void FailCheck(const char* condition, const char* file, int line) {
  throw Internal("a bug in headrace: ", condition, " does not hold at ", file, ":", line);
}

}  // namespace headrace
