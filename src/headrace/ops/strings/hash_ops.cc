#include "headrace/ops/strings/hashes.h"
#include "headrace/ops/strings/string_map.h"

namespace headrace {
namespace {

template <class Hash>
Kernel MakeBuckets(const KernelSetup& setup, Hash hash) {
  return [hash, buckets = static_cast<uint64_t>(setup.attrs().Int("num_buckets"))](RunContext& run) {
    MapStringsTo<uint64_t>(run, 0.5, [&](std::string_view text) { return hash(text) % buckets; });
  };
}

template <uint64_t (*kHash)(std::string_view)>
Kernel MakeHashBucket(const KernelSetup& setup) {
  return MakeBuckets(setup, [](std::string_view text) { return kHash(text); });
}

Kernel MakeHashBucketStrong(const KernelSetup& setup) {
  const std::vector<int64_t>& given = setup.attrs().Ints("key");
  if (given.size() != 2) throw InvalidArgument("the key has ", given.size(), " elements, but must have 2");
  const std::array key = {static_cast<uint64_t>(given[0]), static_cast<uint64_t>(given[1])};
  return MakeBuckets(setup, [key](std::string_view text) { return KeyedHash(key, text); });
}

void FingerprintShape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  c.SetOutput(0, {c.InputOfMinRank(0, 1)[0], sizeof(uint64_t)});
}

// A row of several strings has the fingerprint of their fingerprints.
void FingerprintRows(RunContext& run) {
  const std::string_view method = run.Input(1).scalar<std::string_view>();
  if (method != "farmhash64") throw InvalidArgument("the method is ", Quote(method), ", but must be 'farmhash64'");
  const Tensor* data = &run.Input(0);
  if (HoldsObjects(data->dtype())) throw InvalidArgument("cannot take the fingerprint of ", data->dtype());
  const int64_t width = data->shape().ProductFrom(1);
  Tensor of_strings;
  if (data->dtype() == DataType::kString) {
    of_strings = Tensor(DataType::kUInt64, data->shape());
    std::ranges::transform(data->values<std::string_view>(), of_strings.values<uint64_t>().begin(), Fingerprint);
    if (width == 1) return run.Output(0).CopyFrom(of_strings.Bitcast(DataType::kUInt8, run.Output(0).shape()));
    data = &of_strings;
  }
  const size_t row_bytes = width * data->element_size();
  for (int64_t row = 0; row < data->dim(0); ++row) {
    const uint64_t hash = Fingerprint({reinterpret_cast<const char*>(data->bytes()) + row * row_bytes, row_bytes});
    std::memcpy(run.Output(0).bytes() + row * sizeof(hash), &hash, sizeof(hash));
  }
}

constexpr std::array kOps = {
    OpDef{.name = "StringToHashBucketFast",
          .summary = "Each string's FarmHash fingerprint, modulo the number of buckets.",
          .signature = "(input: string) -> (output: int64)",
          .attrs = "num_buckets: int >= 1",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeHashBucket<Fingerprint>},
    OpDef{.name = "StringToHashBucketStrong",
          .summary = "Each string's SipHash under a key, modulo the number of buckets.",
          .signature = "(input: string) -> (output: int64)",
          .attrs = "num_buckets: int >= 1; key: list(int)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeHashBucketStrong},
    OpDef{.name = "StringToHashBucket",
          .summary = "Each string's MurmurHash, modulo the number of buckets.",
          .signature = "(string_tensor: string) -> (output: int64)",
          .attrs = "num_buckets: int >= 1",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeHashBucket<LegacyHash>},
    OpDef{.name = "Fingerprint",
          .summary = "Eight bytes of FarmHash for each row.",
          .signature = "(data: T, method: string) -> (fingerprint: uint8)",
          .attrs = "T: type",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = FingerprintShape,
          .kernel = Plain<FingerprintRows>},
};

}  // namespace

OpTable HashOps() { return kOps; }

}  // namespace headrace
