#include <map>
#include <string>

#include "headrace/ops/containers/elements.h"
#include "headrace/ops/containers/release.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace {
namespace {

// From whole tensors to tensors, held in a variant.
struct TensorMap final : Object {
  static constexpr std::string_view kKind = "a tensor map";
  struct Entry {
    Tensor key;
    Tensor value;
  };

  TensorMap() = default;
  TensorMap(const TensorMap&) = default;
  ~TensorMap() override {
    std::vector<Tensor> values;
    for (auto& [text, entry] : entries) values.push_back(std::move(entry.value));
    ReleaseContents(std::move(values));
  }
  std::string_view kind() const override { return kKind; }

  std::map<std::string, Entry> entries;  // By Encode(key).
};

// The same text for two tensors only if they are identical.
std::string Encode(const Tensor& key) {
  if (HoldsObjects(key.dtype())) throw InvalidArgument("a map's keys cannot be ", key.dtype());
  std::string text = StrCat(key.dtype(), key.shape());
  if (key.dtype() == DataType::kString) {
    for (const std::string_view part : key.values<std::string_view>()) text += StrCat(part.size(), ":", part);
  } else if (key.size() > 0) {
    text.append(reinterpret_cast<const char*>(key.bytes()), key.byte_size());
  }
  return text;
}

const TensorMap& MapOf(const RunContext& run) { return run.Input(0).object<TensorMap>(); }

auto FindEntry(const TensorMap& map, const Tensor& key) {
  const auto found = map.entries.find(Encode(key));
  if (found == map.entries.end()) throw InvalidArgument("the map has no key ", ToString(key));
  return found;
}

void RunEmpty(RunContext& run) {
  run.SetOutput(0, Tensor::OfObject(DataType::kVariant, std::make_shared<TensorMap>()));
}

void RunInsert(RunContext& run) {
  TensorMap::Entry& entry = PassOnForChange<TensorMap>(run).entries[Encode(run.Input(1))];
  entry = {run.TakeInput(1), run.TakeInput(2)};
}

void RunErase(RunContext& run) {
  auto& map = PassOnForChange<TensorMap>(run);
  map.entries.erase(FindEntry(map, run.Input(1)));
}

void RunLookup(RunContext& run) { run.SetOutput(0, FindEntry(MapOf(run), run.Input(1))->second.value); }

void RunHasKey(RunContext& run) { run.Output<bool>(0)[0] = MapOf(run).entries.contains(Encode(run.Input(1))); }

void RunSize(RunContext& run) { run.Output<int32_t>(0)[0] = static_cast<int32_t>(MapOf(run).entries.size()); }

void RunStackKeys(RunContext& run) {
  ElementPointers keys;
  for (const auto& [text, entry] : MapOf(run).entries) {
    CheckElementType(entry.key.dtype(), run.output_type(0));
    keys.push_back(&entry.key);
  }
  if (keys.empty()) throw InvalidArgument("the map is empty, so its keys have no shape");
  StackElements(run, keys, {});
}

constexpr Trait kPasses = Trait::kPure | Trait::kPassesTensors;
constexpr std::string_view kTypes = "key_dtype: type; value_dtype: type";

constexpr std::array kOps = {
    OpDef{"EmptyTensorMap", "A map without entries.", "() -> (handle: variant)", "", kPasses, ScalarShape,
          Plain<RunEmpty>},
    OpDef{"TensorMapInsert", "A map with one entry added or replaced.",
          "(input_handle: variant, key: key_dtype, value: value_dtype) -> (output_handle: variant)", kTypes, kPasses,
          ScalarShape, Plain<RunInsert>},
    OpDef{"TensorMapErase", "A map without one of its entries.",
          "(input_handle: variant, key: key_dtype) -> (output_handle: variant)", kTypes, kPasses, ScalarShape,
          Plain<RunErase>},
    OpDef{"TensorMapLookup", "The value of a key in a map.",
          "(input_handle: variant, key: key_dtype) -> (value: value_dtype)", kTypes, kPasses, nullptr,
          Plain<RunLookup>},
    OpDef{"TensorMapHasKey", "Whether a map has a key.", "(input_handle: variant, key: key_dtype) -> (has_key: bool)",
          "key_dtype: type", Trait::kPure, ScalarShape, Plain<RunHasKey>},
    OpDef{"TensorMapSize", "How many entries a map has.", "(input_handle: variant) -> (size: int32)", "", Trait::kPure,
          ScalarShape, Plain<RunSize>},
    OpDef{"TensorMapStackKeys", "A map's keys along a new first axis, in no particular order.",
          "(input_handle: variant) -> (keys: key_dtype)", "key_dtype: type", Trait::kPure, nullptr,
          Plain<RunStackKeys>},
};

}  // namespace

OpTable TensorMapOps() { return kOps; }

}  // namespace headrace
