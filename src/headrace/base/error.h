#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "headrace/base/export.h"
#include "headrace/base/text.h"

namespace headrace {

// TensorFlow's status codes.
enum class Code : int {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// The code as TensorFlow spells it, such as INVALID_ARGUMENT.
HEADRACE_API std::string_view ToString(Code code);

// What bad input throws. The message says what was found, where, and what would have been valid.
class HEADRACE_API Error : public std::exception {
 public:
  Error(Code code, std::string message);
  Error(Code code, std::initializer_list<TextPiece> message);

  Code code() const { return code_; }
  const std::string& message() const { return message_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // The same error with "context: " in front.
  Error In(std::string_view context) const;

 private:
  Code code_;
  std::string message_;
};

// The exception being handled, as an Error. Running out of memory is RESOURCE_EXHAUSTED.
HEADRACE_API Error CurrentError();

template <Code kCode>
struct ErrorFactory {
  template <class... Args>
  [[gnu::cold]] Error operator()(const Args&... message) const {
    return Error(kCode, {TextPiece(message)...});
  }
};

// Each joins its arguments into the message: throw InvalidArgument("axis ", axis, " is past rank ", rank);
inline constexpr ErrorFactory<Code::kCancelled> Cancelled;
inline constexpr ErrorFactory<Code::kInvalidArgument> InvalidArgument;
inline constexpr ErrorFactory<Code::kNotFound> NotFound;
inline constexpr ErrorFactory<Code::kAlreadyExists> AlreadyExists;
inline constexpr ErrorFactory<Code::kPermissionDenied> PermissionDenied;
inline constexpr ErrorFactory<Code::kResourceExhausted> ResourceExhausted;
inline constexpr ErrorFactory<Code::kFailedPrecondition> FailedPrecondition;
inline constexpr ErrorFactory<Code::kOutOfRange> OutOfRange;
inline constexpr ErrorFactory<Code::kUnimplemented> Unimplemented;
inline constexpr ErrorFactory<Code::kInternal> Internal;
inline constexpr ErrorFactory<Code::kDataLoss> DataLoss;

[[noreturn]] HEADRACE_API void FailCheck(const char* condition, const char* file, int line);

}  // namespace headrace

// An invariant of ours, checked in every build. It throws INTERNAL, because a library must not end its host.
#define HEADRACE_CHECK(condition) \
  (__builtin_expect(!!(condition), 1) ? void() : ::headrace::FailCheck(#condition, __FILE_NAME__, __LINE__))
