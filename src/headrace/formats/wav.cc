#include "headrace/formats/wav.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "headrace/formats/byte_reader.h"

namespace headrace {
namespace {

constexpr float kFullScale = 32768;
constexpr uint16_t kPcm = 1;

// The start of the "fmt " chunk.
struct WavFormat {
  uint16_t encoding = kPcm;
  uint16_t channels = 0;
  uint32_t sample_rate = 0;
  uint32_t bytes_per_second = 0;
  uint16_t bytes_per_frame = 0;
  uint16_t bits_per_sample = 16;
};

// The contents of the next chunk of this name.
std::string_view FindChunk(ByteReader& reader, std::string_view name) {
  while (!reader.empty()) {
    const std::string_view found = reader.Bytes(4);
    const std::string_view contents = reader.Bytes(reader.Fixed<uint32_t>());
    // A zero pads a chunk of odd size, though not every writer adds it.
    if (contents.size() % 2 != 0 && reader.rest().starts_with('\0')) reader.Bytes(1);
    if (found == name) return contents;
  }
  throw InvalidArgument("the WAV file has no ", Quote(name), " chunk");
}

Audio ReadChunks(ByteReader reader) {
  const auto format = ByteReader(FindChunk(reader, "fmt "), "the WAV file's format").Fixed<WavFormat>();
  if (format.encoding != kPcm || format.bits_per_sample != 16) {
    throw InvalidArgument("the WAV file has ", format.bits_per_sample, "-bit samples in encoding ", format.encoding,
                          ", but only 16-bit PCM (1) can be read");
  }
  if (format.channels == 0 || format.bytes_per_frame != 2 * format.channels) {
    throw InvalidArgument("the WAV file has frames of ", format.bytes_per_frame, " bytes for ", format.channels,
                          " channels, but needs 2 bytes for each, and at least one");
  }
  const std::string_view data = FindChunk(reader, "data");
  Tensor samples(DataType::kFloat, {std::ssize(data) / format.bytes_per_frame, format.channels});
  ByteReader values(data, "the WAV file");
  for (float& sample : samples.values<float>()) sample = static_cast<float>(values.Fixed<int16_t>()) / kFullScale;
  return {std::move(samples), static_cast<int32_t>(format.sample_rate)};
}

template <class T>
void AppendFixed(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace

Audio DecodeWav(std::string_view file) {
  if (file.size() < 12 || !file.starts_with("RIFF") || file.substr(8, 4) != "WAVE") {
    throw InvalidArgument("the contents start with ", Quote(file.substr(0, 12)), ", as no WAV file does");
  }
  try {
    return ReadChunks(ByteReader(file.substr(12), "the WAV file"));
  } catch (const Error& error) {
    if (error.code() == Code::kDataLoss) throw InvalidArgument(error.message());
    throw;
  }
}

std::string EncodeWav(const Tensor& samples, int32_t sample_rate) {
  constexpr int64_t kHeaderBytes = 44;
  const int64_t channels = samples.dim(1);
  const int64_t data_bytes = 2 * samples.size();
  if (sample_rate <= 0) throw InvalidArgument("the sample rate is ", sample_rate, ", but must be positive");
  if (channels == 0 || channels > std::numeric_limits<int16_t>::max() ||
      kHeaderBytes + data_bytes > std::numeric_limits<uint32_t>::max()) {
    throw InvalidArgument("the audio has the shape ", samples.shape(), ", but a WAV file holds 1 to 32767 channels",
                          " and under 4 GiB");
  }
  std::string file = "RIFF";
  file.reserve(kHeaderBytes + data_bytes);
  AppendFixed(file, static_cast<uint32_t>(kHeaderBytes - 8 + data_bytes));
  file += "WAVEfmt ";
  AppendFixed(file, uint32_t{sizeof(WavFormat)});
  AppendFixed(file, WavFormat{.channels = static_cast<uint16_t>(channels),
                              .sample_rate = static_cast<uint32_t>(sample_rate),
                              .bytes_per_second = static_cast<uint32_t>(2 * channels * sample_rate),
                              .bytes_per_frame = static_cast<uint16_t>(2 * channels)});
  file += "data";
  AppendFixed(file, static_cast<uint32_t>(data_bytes));
  for (const float sample : samples.values<float>()) {
    const float level = std::isnan(sample) ? 0 : std::round(sample * kFullScale);
    AppendFixed(file, static_cast<int16_t>(std::clamp(level, -kFullScale, kFullScale - 1)));
  }
  return file;
}

}  // namespace headrace
