#include <farmhash.h>

#include "headrace/ops/op.h"

namespace headrace {
namespace {

Kernel MakeHashBucketFast(const KernelSetup& setup) {
  return [buckets = static_cast<uint64_t>(setup.attrs().Int("num_buckets"))](RunContext& run) {
    const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
    const std::span<int64_t> ids = run.Output<int64_t>(0);
    ParallelFor(std::ssize(texts), 40, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        ids[i] = static_cast<int64_t>(NAMESPACE_FOR_HASH_FUNCTIONS::Fingerprint64(texts[i].data(), texts[i].size()) %
                                      buckets);
      }
    });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "StringToHashBucketFast",
          .summary = "Each string's FarmHash fingerprint, modulo the number of buckets.",
          .signature = "(input: string) -> (output: int64)",
          .attrs = "num_buckets: int >= 1",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeHashBucketFast},
};

}  // namespace

OpTable HashOps() { return kOps; }

}  // namespace headrace
