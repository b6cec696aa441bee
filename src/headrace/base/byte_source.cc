#include "headrace/base/byte_source.h"

#include <iconv.h>

#include <cerrno>
#include <utility>

namespace headrace {
namespace {

constexpr size_t kBlockBytes = size_t{128} << 10;

class FileSource final : public ByteSource {
 public:
  explicit FileSource(InputFile file) : file_(std::move(file)) {}
  size_t Read(std::span<char> into) override { return file_.Read(into); }

 private:
  InputFile file_;
};

class BytesSource final : public ByteSource {
 public:
  BytesSource(std::string bytes, std::unique_ptr<ByteSource> rest) : bytes_(std::move(bytes)), rest_(std::move(rest)) {}

  size_t Read(std::span<char> into) override {
    const size_t count = bytes_.copy(into.data(), into.size(), used_);
    used_ += count;
    return count + (rest_ && count < into.size() ? rest_->Read(into.subspan(count)) : 0);
  }

 private:
  std::string bytes_;
  size_t used_ = 0;
  std::unique_ptr<ByteSource> rest_;
};

class Utf8Source final : public ByteSource {
 public:
  Utf8Source(std::unique_ptr<ByteSource> text, const std::string& encoding)
      : input_(std::move(text)), converter_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<intptr_t>(converter_) == -1) {
      throw InvalidArgument(Quote(encoding), " is not a known encoding; `iconv --list` shows those that are");
    }
  }
  ~Utf8Source() override { iconv_close(converter_); }
  Utf8Source(const Utf8Source&) = delete;
  Utf8Source& operator=(const Utf8Source&) = delete;

  size_t Read(std::span<char> into) override {
    size_t done = 0;
    while (done < into.size() && (used_ < converted_.size() || ConvertMore())) {
      const size_t count = converted_.copy(into.data() + done, into.size() - done, used_);
      used_ += count;
      done += count;
    }
    return done;
  }

 private:
  bool ConvertMore() {
    const bool has_more = input_.Refill();
    const std::span<char> pending = input_.pending();
    if (pending.empty()) return false;
    converted_.resize(4 * pending.size() + 1);
    char* in = pending.data();
    size_t in_left = pending.size();
    char* out = converted_.data();
    size_t out_left = converted_.size() - 1;
    const bool stopped = iconv(converter_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
    if (stopped && (errno == EILSEQ || (errno == EINVAL && !has_more))) {
      *out++ = '\xFF';
      --in_left;
    }
    input_.Consume(pending.size() - in_left);
    converted_.resize(out - converted_.data());
    used_ = 0;
    return true;
  }

  ReadAhead input_;
  iconv_t converter_;
  std::string converted_;
  size_t used_ = 0;
};

}  // namespace

std::string ByteSource::ReadAll() {
  std::string bytes;
  for (size_t block = 4096;; block *= 2) {
    const size_t size = bytes.size();
    bytes.resize(size + block);
    bytes.resize(size + Read(std::span(bytes).subspan(size)));
    if (bytes.size() < size + block) return bytes;
  }
}

std::unique_ptr<ByteSource> SourceOfFile(InputFile file) { return std::make_unique<FileSource>(std::move(file)); }

std::unique_ptr<ByteSource> SourceOfBytes(std::string bytes, std::unique_ptr<ByteSource> rest) {
  return std::make_unique<BytesSource>(std::move(bytes), std::move(rest));
}

std::unique_ptr<ByteSource> SourceInUtf8(std::unique_ptr<ByteSource> text, const std::string& encoding) {
  return std::make_unique<Utf8Source>(std::move(text), encoding);
}

bool ReadAhead::Refill() {
  buffer_.erase(0, std::exchange(used_, 0));
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kBlockBytes);
  buffer_.resize(kept + source_->Read(std::span(buffer_).subspan(kept)));
  return buffer_.size() > kept;
}

}  // namespace headrace
