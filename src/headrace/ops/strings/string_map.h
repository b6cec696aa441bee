#pragma once

#include <span>
#include <string>
#include <string_view>

#include "headrace/ops/op.h"

// The loops of ops that treat each string by itself. They use threads and make no allocation per element.
namespace headrace {

// What an average element costs, judged from a few.
double CyclesPerString(std::span<const std::string_view> texts, double cycles_per_byte);

// Element i of a new string tensor becomes a copy of make(i, buffer). The buffer is an empty string to build it in.
using MakeString = FunctionRef<std::string_view(int64_t, std::string&)>;
void WriteStrings(Tensor& output, double cycles_each, MakeString make);

// The same for output 0, from the strings of input 0.
template <class Map>
void MapStrings(RunContext& run, double cycles_per_byte, const Map& map) {
  const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
  WriteStrings(run.Output(0), CyclesPerString(texts, cycles_per_byte),
               [&](int64_t i, std::string& buffer) -> std::string_view { return map(texts[i], buffer); });
}

// For results that need no bytes of their own: numbers, or parts of the strings.
template <class T, class Map>
void MapStringsTo(RunContext& run, double cycles_per_byte, const Map& map) {
  const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
  const std::span<T> results = run.Output<T>(0);
  ParallelFor(std::ssize(texts), CyclesPerString(texts, cycles_per_byte), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) results[i] = map(texts[i]);
  });
}

// Appends part(0) to part(count - 1) with a separator between them.
template <class Part>
std::string_view JoinInto(std::string& buffer, int64_t count, std::string_view separator, const Part& part) {
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) buffer += separator;
    buffer += part(i);
  }
  return buffer;
}

bool IsAscii(std::string_view text);

}  // namespace headrace
