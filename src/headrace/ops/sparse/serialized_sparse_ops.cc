#include "headrace/formats/tensor_proto.h"
#include "headrace/ops/op.h"
#include "headrace/ops/sparse/serialized_sparse.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

constexpr int64_t kParts = 3;

struct SparsePart final : Object {
  static constexpr std::string_view kKind = "a part of a sparse tensor";

  explicit SparsePart(const Tensor& part) : tensor(part) {}
  std::string_view kind() const override { return kKind; }

  Tensor tensor;
};

void Encode(const SparseTensor& tensor, Tensor& serialized, int64_t row) {
  int64_t at = row * kParts;
  for (const Tensor* part : {&tensor.indices, &tensor.values, &tensor.shape}) {
    if (serialized.dtype() == DataType::kVariant) {
      serialized.SetObject(at++, std::make_shared<SparsePart>(*part));
    } else {
      StringWriter(serialized).Set(at++, SerializePackedTensorProto(*part));
    }
  }
}

SparseTensor Decode(const Tensor& serialized, int64_t row, DataType dtype) {
  const auto part = [&](int64_t i, DataType wanted, int rank) {
    const int64_t at = row * kParts + i;
    Tensor tensor = serialized.dtype() == DataType::kVariant
                        ? ObjectCast<SparsePart>(serialized.values<Object*>()[at]).tensor
                        : ParseTensorProto(serialized.values<std::string_view>()[at]);
    if (tensor.dtype() != wanted || tensor.rank() != rank) {
      throw InvalidArgument("part ", i, " of sparse tensor ", row, " is ", tensor.dtype(), tensor.shape(),
                            ", but must be ", wanted, " of rank ", rank);
    }
    return tensor;
  };
  SparseTensor tensor = {part(0, DataType::kInt64, 2), part(1, dtype, 1), part(2, DataType::kInt64, 1)};
  ShapeContext::SameDim(tensor.indices.dim(0), tensor.values.size(), "number of indices and of values");
  ShapeContext::SameDim(tensor.indices.dim(1), tensor.shape.size(), "rank of the indices and of the shape");
  return tensor;
}

void SerializeShape(ShapeContext& c) {
  SparseInput(c);
  c.SetOutput(0, {kParts});
}

void Serialize(RunContext& run) { run.SetOutput(0, SerializeSparse(SparseInput(run), run.output_type(0))); }

void SerializeManyShape(ShapeContext& c) {
  CheckMinRank(SparseInput(c), 2);
  c.SetOutput(0, {Dim(), kParts});
}

void SerializeMany(RunContext& run) {
  const SparseIndices indices(run.Input(0));
  const std::span<const int64_t> shape = run.Input<int64_t>(2);
  indices.CheckBounds(shape);
  indices.CheckOrder();
  const RowSplits rows = RowSplits::OfRowIds(run.Input<int64_t>(0), indices.rank(), shape[0]);
  Tensor& serialized = run.AllocateOutput(0, {rows.rows(), kParts});
  const Tensor row_shape = Tensor::Vector(shape.subspan(1));
  for (int64_t row = 0; row < rows.rows(); ++row) {
    Tensor row_indices(DataType::kInt64, {rows.length(row), indices.rank() - 1});
    auto next = row_indices.values<int64_t>().begin();
    for (int64_t i = rows[row]; i < rows[row + 1]; ++i) next = std::ranges::copy(indices[i].subspan(1), next).out;
    Encode({std::move(row_indices), run.Input(1).Rows(rows[row], rows[row + 1]), row_shape}, serialized, row);
  }
}

void DeserializeShape(ShapeContext& c) { SetSparseOutput(c, {}); }

void Deserialize(RunContext& run) { SetSparseOutput(run, DeserializeSparse(run.Input(0), run.output_type(1))); }

constexpr std::array kOps = {
    OpDef{
        .name = "SerializeSparse",
        .summary = "A sparse tensor as three strings or variants.",
        .signature = "(sparse_indices: int64, sparse_values: T, sparse_shape: int64) -> (serialized_sparse: out_type)",
        .attrs = "T: type; out_type: {string, variant} = string",
        .traits = Trait::kPure | Trait::kPassesTensors,
        .shape = SerializeShape,
        .kernel = Plain<Serialize>},
    OpDef{
        .name = "SerializeManySparse",
        .summary = "Each row of a sparse tensor as three strings or variants.",
        .signature = "(sparse_indices: int64, sparse_values: T, sparse_shape: int64) -> (serialized_sparse: out_type)",
        .attrs = "T: type; out_type: {string, variant} = string",
        .traits = Trait::kPure | Trait::kPassesTensors,
        .shape = SerializeManyShape,
        .kernel = Plain<SerializeMany>},
    OpDef{.name = "DeserializeSparse",
          .summary = "Stacks serialized sparse tensors into one.",
          .signature =
              "(serialized_sparse: Tserialized) -> (sparse_indices: int64, sparse_values: dtype, sparse_shape: int64)",
          .attrs = "dtype: type; Tserialized: {string, variant} = string",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = DeserializeShape,
          .kernel = Plain<Deserialize>},
    OpDef{.name = "DeserializeManySparse",
          .summary = "DeserializeSparse for strings.",
          .signature =
              "(serialized_sparse: string) -> (sparse_indices: int64, sparse_values: dtype, sparse_shape: int64)",
          .attrs = "dtype: type",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = DeserializeShape,
          .kernel = Plain<Deserialize>},
};

}  // namespace

Tensor SerializeSparse(const SparseTensor& tensor, DataType encoding) {
  Tensor serialized(encoding, {kParts});
  Encode(tensor, serialized, 0);
  return serialized;
}

SparseTensor DeserializeSparse(const Tensor& serialized, DataType dtype) {
  if (serialized.rank() == 0 || serialized.shape().back() != kParts || serialized.size() == 0) {
    throw InvalidArgument("serialized sparse tensors have the shape ", serialized.shape(),
                          ", but must end in an axis of 3 and not be empty");
  }
  const Shape batch = serialized.shape().Sub(0, serialized.rank() - 1);
  std::vector<SparseTensor> items;
  int64_t count = 0;
  Ints shape(batch.begin(), batch.end());
  for (int64_t i = 0; i < batch.num_elements(); ++i) {
    const SparseTensor& item = items.emplace_back(Decode(serialized, i, dtype));
    const std::span<const int64_t> sizes = item.shape.values<int64_t>();
    ShapeContext::SameDim(items[0].shape.size(), item.shape.size(), "rank of each sparse tensor");
    if (i == 0) shape.insert(shape.end(), sizes.begin(), sizes.end());
    int64_t* largest = shape.data() + batch.rank();
    for (size_t axis = 0; axis < sizes.size(); ++axis) largest[axis] = std::max(largest[axis], sizes[axis]);
    count += item.values.size();
  }

  SparseTensor stacked = {Tensor(DataType::kInt64, {count, std::ssize(shape)}), Tensor(dtype, {count}),
                          Tensor::Vector<int64_t>(shape)};
  auto next = stacked.indices.values<int64_t>().begin();
  std::vector<const Tensor*> sources;
  Ints place(batch.rank());
  int64_t at = 0;
  for (const SparseTensor& item : items) {
    const SparseIndices indices(item.indices);
    for (int64_t i = 0; i < indices.count(); ++i) {
      next = std::ranges::copy(indices[i], std::ranges::copy(place, next).out).out;
    }
    stacked.values.CopyFrom(item.values, std::exchange(at, at + indices.count()));
    sources.push_back(&item.values);
    for (int axis = batch.rank() - 1; axis >= 0 && ++place[axis] == batch[axis]; --axis) place[axis] = 0;
  }
  stacked.values.Keep(sources);
  return stacked;
}

OpTable SerializedSparseOps() { return kOps; }

}  // namespace headrace
