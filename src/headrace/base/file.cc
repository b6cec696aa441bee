#include "headrace/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

namespace headrace {
namespace {

Code CodeOfErrno(int number) {
  switch (number) {
    case ENOENT:
      return Code::kNotFound;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::kPermissionDenied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENOMEM:
      return Code::kResourceExhausted;
    case EISDIR:
    case ENOTDIR:
      return Code::kFailedPrecondition;
    default:
      return Code::kUnknown;
  }
}

std::string TemporaryNameBeside(const std::filesystem::path& target) {
  return target.parent_path() / StrCat(".headrace-", std::random_device()(), ".tmp");
}

}  // namespace

Error SystemError(std::string_view action, std::string_view path) {
  const int number = errno;
  return {CodeOfErrno(number),
          StrCat("cannot ", action, " ", Quote(path), ": ", std::generic_category().message(number))};
}

InputFile::InputFile(std::string path) : InputFile(path, open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

InputFile InputFile::StandardInput() { return {"standard input", dup(STDIN_FILENO)}; }

InputFile::InputFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {
  if (descriptor_ < 0) throw SystemError("open", path_);
  struct stat status{};
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) size_ = status.st_size;
}

InputFile::InputFile(InputFile&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

size_t InputFile::Read(std::span<char> into) {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, into.data() + done, into.size() - done));
    if (count < 0) throw SystemError("read", path_);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void InputFile::ReadAt(int64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, into.data(), into.size(), offset));
    if (count < 0) throw SystemError("read", path_);
    if (count == 0) throw DataLoss(Quote(path_), " is cut short: it ends before byte ", offset + std::ssize(into));
    into = into.subspan(count);
    offset += count;
  }
}

std::string ReadFile(const std::string& path) {
  InputFile file(path);
  // One byte past the stated size, so that a regular file takes a single pass.
  std::string bytes(file.size() > 0 ? file.size() + 1 : 4096, '\0');
  size_t size = file.Read(bytes);
  while (size == bytes.size()) {
    bytes.resize(2 * size);
    size += file.Read(std::span(bytes).subspan(size));
  }
  bytes.resize(size);
  return bytes;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || access(path_.c_str(), W_OK) == 0) {
    std::error_code error;
    const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(path_), error);
    target_ = error ? path_ : target.string();
    const mode_t mode = exists ? existing.st_mode & 0777 : 0666;
    // A file without a name leaves nothing behind after a kill. Not every file system has them, and naming one takes
    // /proc.
    if (access("/proc/self/fd", F_OK) == 0)
      descriptor_ = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor_ < 0) {
      temporary_ = TemporaryNameBeside(target_);
      descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    }
    if (descriptor_ >= 0 && exists) fchmod(descriptor_, mode);
  }
  if (descriptor_ < 0) throw SystemError("write", path_);
}

OutputFile OutputFile::StandardOutput() { return {"standard output", dup(STDOUT_FILENO)}; }

OutputFile::OutputFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) throw SystemError("write", path_);
    bytes.remove_prefix(count);
  }
}

void OutputFile::Commit() {
  if (target_.empty()) return;
  if (temporary_.empty()) {
    temporary_ = TemporaryNameBeside(target_);
    const std::string self = StrCat("/proc/self/fd/", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw SystemError("write", path_);
    }
  }
  if (close(std::exchange(descriptor_, -1)) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) {
    throw SystemError("write", path_);
  }
  temporary_.clear();
}

void WriteFile(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.Write(bytes);
  file.Commit();
}

}  // namespace headrace
