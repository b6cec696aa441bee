#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "headrace/base/error.h"

namespace headrace {

// The error for the system call that just failed: "cannot <action> '<path>': <reason>", with the fitting code.
Error SystemError(std::string_view action, std::string_view path);

// An open file or pipe to read from.
class InputFile {
 public:
  explicit InputFile(std::string path);
  static InputFile StandardInput();
  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile&&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  // In bytes, or -1 for a pipe.
  int64_t size() const { return size_; }

  // Reads on from the last read, and returns how much: less than was asked for only at the end.
  size_t Read(std::span<char> into);
  // Fills `into` from `offset`, or throws DATA_LOSS. Safe from many threads.
  void ReadAt(int64_t offset, std::span<char> into) const;

 private:
  InputFile(std::string path, int descriptor);

  std::string path_;
  int descriptor_;
  int64_t size_ = -1;
};

std::string ReadFile(const std::string& path);

// A file that appears whole or not at all: until Commit, whatever was at the path stays as it was.
// A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  static OutputFile StandardOutput();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Write(std::string_view bytes);
  void Commit();

 private:
  OutputFile(std::string path, int descriptor);

  std::string path_;
  std::string target_;     // The path with links followed. Empty when writing directly.
  std::string temporary_;  // Empty while the file has no name.
  int descriptor_ = -1;
};

void WriteFile(const std::string& path, std::string_view bytes);

}  // namespace headrace
