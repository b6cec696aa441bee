#include "headrace/formats/decompress.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <algorithm>
#include <optional>
#include <vector>

namespace headrace {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";

// Feeds a decoder, and tells the end of the data from its being cut short.
class DecodingSource : public ByteSource {
 public:
  size_t Read(std::span<char> into) final {
    size_t done = 0;
    while (done < into.size() && !fault_) {
      const bool has_input = !input_.pending().empty() || input_.Refill();
      if (!has_input && between_streams_) break;
      const Progress progress = Decode(input_.pending(), into.subspan(done), between_streams_);
      input_.Consume(progress.consumed);
      done += progress.produced;
      between_streams_ = progress.finished;
      if (progress.is_damaged) fault_ = DataLoss("the ", format_, " data is damaged");
      if (!has_input && progress.produced == 0 && !progress.finished)
        fault_ = DataLoss("the ", format_, " data is cut short");
    }
    // A short count would pass for the end.
    if (fault_ && done < into.size()) throw Error(*fault_);
    return done;
  }

 protected:
  struct Progress {
    size_t consumed;
    size_t produced;
    bool finished;
    bool is_damaged;
  };

  DecodingSource(std::unique_ptr<ByteSource> source, std::string_view format)
      : input_(std::move(source)), format_(format) {}
  virtual Progress Decode(std::span<char> in, std::span<char> out, bool starts_stream) = 0;

 private:
  ReadAhead input_;
  std::string_view format_;
  bool between_streams_ = true;
  std::optional<Error> fault_;
};

class InflateSource final : public DecodingSource {
 public:
  InflateSource(std::unique_ptr<ByteSource> source, bool is_gzip)
      : DecodingSource(std::move(source), is_gzip ? "gzip" : "zlib"), wrapper_(is_gzip ? ISAL_GZIP : ISAL_ZLIB) {}

 private:
  Progress Decode(std::span<char> in, std::span<char> out, bool starts_stream) override {
    if (starts_stream) {
      isal_inflate_init(&state_);
      state_.crc_flag = wrapper_;
    }
    out = out.first(std::min<size_t>(out.size(), UINT32_MAX));
    state_.next_in = reinterpret_cast<uint8_t*>(in.data());
    state_.avail_in = static_cast<uint32_t>(in.size());
    state_.next_out = reinterpret_cast<uint8_t*>(out.data());
    state_.avail_out = static_cast<uint32_t>(out.size());
    const bool is_damaged = isal_inflate(&state_) != ISAL_DECOMP_OK;
    return {in.size() - state_.avail_in, out.size() - state_.avail_out, state_.block_state == ISAL_BLOCK_FINISH,
            is_damaged};
  }

  uint32_t wrapper_;
  inflate_state state_{};
};

class ZstdSource final : public DecodingSource {
 public:
  explicit ZstdSource(std::unique_ptr<ByteSource> source) : DecodingSource(std::move(source), "zstd") {}

 private:
  Progress Decode(std::span<char> in, std::span<char> out, bool /*starts_stream*/) override {
    ZSTD_inBuffer input = {in.data(), in.size(), 0};
    ZSTD_outBuffer output = {out.data(), out.size(), 0};
    const size_t hint = ZSTD_decompressStream(context_.get(), &output, &input);
    return {input.pos, output.pos, hint == 0, ZSTD_isError(hint) != 0};
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

std::string Deflate(std::string_view bytes, bool is_gzip) {
  if (bytes.size() > UINT32_MAX / 2) throw ResourceExhausted("cannot compress ", bytes.size(), " bytes in one piece");
  std::string out(bytes.size() + bytes.size() / 1000 + 1024, '\0');
  std::vector<uint8_t> work(ISAL_DEF_LVL1_DEFAULT);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = is_gzip ? IGZIP_GZIP : IGZIP_ZLIB;
  stream->end_of_stream = 1;
  stream->level = 1;
  stream->level_buf = work.data();
  stream->level_buf_size = static_cast<uint32_t>(work.size());
  stream->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));
  stream->avail_in = static_cast<uint32_t>(bytes.size());
  stream->next_out = reinterpret_cast<uint8_t*>(out.data());
  stream->avail_out = static_cast<uint32_t>(out.size());
  const int status = isal_deflate_stateless(stream.get());
  HEADRACE_CHECK(status == COMP_OK);
  out.resize(stream->total_out);
  return out;
}

}  // namespace

std::unique_ptr<ByteSource> Decompress(std::unique_ptr<ByteSource> source, Compression compression) {
  if (compression == Compression::kNone) return source;
  if (compression == Compression::kZstd) return std::make_unique<ZstdSource>(std::move(source));
  return std::make_unique<InflateSource>(std::move(source), compression == Compression::kGzip);
}

std::unique_ptr<ByteSource> DecompressByMagic(std::unique_ptr<ByteSource> source) {
  std::string start(kZstdMagic.size(), '\0');
  start.resize(source->Read(start));
  Compression compression = start.starts_with(kGzipMagic) ? Compression::kGzip : Compression::kNone;
  // Some tools start with a frame that decoders skip, whose magic is one of sixteen.
  if (start == kZstdMagic || (start.ends_with("\x2A\x4D\x18") && start[0] >> 4 == 5)) compression = Compression::kZstd;
  return Decompress(SourceOfBytes(std::move(start), std::move(source)), compression);
}

std::string Compress(std::string_view bytes, Compression compression) {
  if (compression == Compression::kNone) return std::string(bytes);
  if (compression != Compression::kZstd) return Deflate(bytes, compression == Compression::kGzip);
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size) != 0) throw ResourceExhausted("cannot compress: ", ZSTD_getErrorName(size));
  out.resize(size);
  return out;
}

}  // namespace headrace
