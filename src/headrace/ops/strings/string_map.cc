#include "headrace/ops/strings/string_map.h"

#include "headrace/tensor/string_writer.h"

namespace headrace {

double CyclesPerString(std::span<const std::string_view> texts, double cycles_per_byte) {
  constexpr size_t kSamples = 8;
  constexpr double kCyclesPerCall = 25;
  size_t bytes = 0;
  for (size_t i = 0; i < kSamples && !texts.empty(); ++i) bytes += texts[i * texts.size() / kSamples].size();
  return kCyclesPerCall + cycles_per_byte * static_cast<double>(bytes) / kSamples;
}

void WriteStrings(Tensor& output, double cycles_each, MakeString make) {
  ParallelFor(output.size(), cycles_each, [&](int64_t begin, int64_t end) {
    StringWriter writer(output, (end - begin) * 16);
    std::string buffer;
    for (int64_t i = begin; i < end; ++i) {
      buffer.clear();
      writer.Set(i, make(i, buffer));
    }
  });
}

bool IsAscii(std::string_view text) {
  uint64_t seen = 0;
  for (uint64_t word = 0; text.size() >= sizeof(word); text.remove_prefix(sizeof(word))) {
    std::memcpy(&word, text.data(), sizeof(word));
    seen |= word;
  }
  for (const char byte : text) seen |= static_cast<uint8_t>(byte);
  return (seen & 0x8080808080808080) == 0;
}

}  // namespace headrace
