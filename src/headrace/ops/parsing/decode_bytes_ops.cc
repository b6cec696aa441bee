#include "headrace/base/small_copy.h"
#include "headrace/formats/csv/numbers.h"
#include "headrace/formats/decompress.h"
#include "headrace/formats/example_json.h"
#include "headrace/formats/tensor_proto.h"
#include "headrace/ops/strings/string_map.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

int64_t ElementsIn(int64_t bytes, DataType dtype) {
  if (bytes < 0 || bytes % SizeOf(dtype) != 0) throw InvalidArgument(bytes, " bytes are no whole number of ", dtype);
  return bytes / SizeOf(dtype);
}

// Fills each row of the output from a string, which is cut or padded with zeros to fit.
void DecodeRows(std::span<const std::string_view> texts, bool little_endian, Tensor& output) {
  const size_t row_bytes = output.shape().back() * output.element_size();
  const size_t word = output.element_size() / (IsComplex(output.dtype()) ? 2 : 1);
  ParallelFor(std::ssize(texts), 10 + row_bytes / (little_endian ? 8.0 : 1.0), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      std::byte* row = output.bytes() + i * row_bytes;
      const size_t size = std::min(texts[i].size(), row_bytes);
      CopyBytes(texts[i].data(), row, size);
      std::fill(row + size, row + row_bytes, std::byte{});
      for (size_t at = 0; !little_endian && at < size; at += word) std::reverse(row + at, row + at + word);
    }
  });
  NormalizeBools(output);
}

void DecodeRawShape(ShapeContext& c) { c.SetOutput(0, c.Input(0) + PartialShape{Dim()}); }

Kernel MakeDecodeRaw(const KernelSetup& setup) {
  return [little_endian = setup.attrs().Bool("little_endian")](RunContext& run) {
    const std::span<const std::string_view> texts = run.Input<std::string_view>(0);
    for (const std::string_view text : texts)
      ShapeContext::SameDim(texts[0].size(), text.size(), "length of each string");
    const int64_t width = texts.empty() ? 0 : ElementsIn(std::ssize(texts[0]), run.output_type(0));
    DecodeRows(texts, little_endian, run.AllocateOutput(0, run.Input(0).shape() + Shape{width}));
  };
}

void DecodePaddedRawShape(ShapeContext& c) {
  c.InputOfRank(1, 0);
  const Dim bytes = c.InputScalar(1);
  if (bytes.Is(0)) throw InvalidArgument("fixed_length is 0, but must be positive");
  const Dim width = bytes.known() ? Dim(ElementsIn(bytes.value(), c.attrs().Type("out_type"))) : Dim();
  c.SetOutput(0, c.Input(0) + PartialShape{width});
}

Kernel MakeDecodePaddedRaw(const KernelSetup& setup) {
  return [little_endian = setup.attrs().Bool("little_endian")](RunContext& run) {
    DecodeRows(run.Input<std::string_view>(0), little_endian, run.Output(0));
  };
}

Kernel MakeDecodeCompressed(const KernelSetup& setup) {
  constexpr std::array<std::string_view, 4> kNames = {"", "GZIP", "ZLIB", "ZSTD"};
  constexpr std::array kCompressions = {Compression::kNone, Compression::kGzip, Compression::kZlib, Compression::kZstd};
  const std::string& name = setup.attrs().String("compression_type");
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw InvalidArgument("compression_type is ", Quote(name), ", but must be empty, GZIP, ZLIB or ZSTD");
  }
  return [compression = kCompressions[found - kNames.begin()]](RunContext& run) {
    MapStrings(run, 20, [&](std::string_view bytes, std::string& buffer) -> std::string_view {
      if (bytes.empty() || compression == Compression::kNone) return bytes;
      return buffer = Decompress(SourceOfBytes(std::string(bytes)), compression)->ReadAll();
    });
  };
}

void DecodeJsonExample(RunContext& run) {
  MapStrings(run, 100, [](std::string_view json, std::string& buffer) -> std::string_view {
    AppendExampleFromJson(json, buffer);
    return buffer;
  });
}

void StringToNumber(RunContext& run) {
  Dispatch(kFloats + kIndexTypes + Types<uint32_t, uint64_t>(), run.output_type(0), [&]<class T>() {
    MapStringsTo<T>(run, 4, [](std::string_view text) {
      T number = 0;
      if (!ParseNumber(text, number)) throw InvalidArgument(Quote(text), " is no number of type ", kDataTypeOf<T>);
      return number;
    });
  });
}

void ParseTensorShape(ShapeContext& c) { c.InputOfRank(0, 0); }

void ParseTensor(RunContext& run) { run.SetOutput(0, ParseTensorProto(run.Input(0).scalar<std::string_view>())); }

void SerializeTensor(RunContext& run) {
  run.SetOutput(0, Tensor::Scalar<std::string_view>(SerializeTensorProto(run.Input(0))));
}

constexpr std::array kOps = {
    OpDef{.name = "DecodeRaw",
          .summary = "The bytes of equally long strings as numbers.",
          .signature = "(bytes: string) -> (output: out_type)",
          .attrs = "out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, complex64, complex128, "
                   "bool, bfloat16}; little_endian: bool = true",
          .traits = Trait::kPure,
          .shape = DecodeRawShape,
          .kernel = MakeDecodeRaw},
    OpDef{.name = "DecodePaddedRaw",
          .summary = "The bytes of strings as numbers, cut or padded to a length.",
          .signature = "(input_bytes: string, fixed_length: int32) -> (output: out_type)",
          .attrs = "out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, bfloat16}; "
                   "little_endian: bool = true",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = DecodePaddedRawShape,
          .kernel = MakeDecodePaddedRaw},
    OpDef{.name = "DecodeCompressed",
          .summary = "Decompresses each string.",
          .signature = "(bytes: string) -> (output: string)",
          .attrs = "compression_type: string = ''",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeDecodeCompressed},
    OpDef{.name = "DecodeJSONExample",
          .summary = "Turns each tf.Example from JSON into its binary form.",
          .signature = "(json_examples: string) -> (binary_examples: string)",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = Plain<DecodeJsonExample>},
    OpDef{.name = "StringToNumber",
          .summary = "The number that each string spells.",
          .signature = "(string_tensor: string) -> (output: out_type)",
          .attrs = "out_type: {float, double, int32, int64, uint32, uint64} = float",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = Plain<StringToNumber>},
    OpDef{.name = "ParseTensor",
          .summary = "The tensor in a serialized TensorProto.",
          .signature = "(serialized: string) -> (output: out_type)",
          .attrs = "out_type: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = ParseTensorShape,
          .kernel = Plain<ParseTensor>},
    OpDef{.name = "SerializeTensor",
          .summary = "A tensor as a serialized TensorProto.",
          .signature = "(tensor: T) -> (serialized: string)",
          .attrs = "T: type",
          .traits = Trait::kPure,
          .shape = ScalarShape,
          .kernel = Plain<SerializeTensor>},
};

}  // namespace

OpTable DecodeBytesOps() { return kOps; }

}  // namespace headrace
