#include "headrace/formats/checkpoint.h"

#include "headrace/base/arithmetic.h"
#include "headrace/base/file.h"
#include "headrace/formats/byte_reader.h"
#include "headrace/formats/checkpoint_slice.h"
#include "headrace/formats/crc32c.h"
#include "headrace/formats/proto/checkpoint.pb.h"
#include "headrace/formats/proto_io.h"
#include "headrace/formats/tensor_proto.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

// The lengths, their checksum, and then all the bytes. Returns the checksum of the whole.
Crc32c DecodeStrings(std::string_view stored, Tensor& tensor) {
  ByteReader in(stored, "a string tensor");
  std::vector<uint64_t> lengths;
  Crc32c crc;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    AddStringLength(lengths.emplace_back(in.Varint()), crc);
  }
  crc.Add(in.rest());
  in.Fixed<uint32_t>();
  StringWriter writer(tensor, std::ssize(in.rest()));
  for (int64_t i = 0; i < tensor.size(); ++i) writer.Set(i, in.Bytes(lengths[i]));
  return crc;
}

CheckpointSlice SliceFromProto(const proto::BundleEntry::Slice& source, const Shape& full) {
  std::vector<CheckpointSlice::Extent> extents;
  for (const auto& extent : source.extent()) {
    extents.push_back({extent.start(), extent.has_length() ? extent.length() : CheckpointSlice::kWhole});
  }
  return {full, std::move(extents)};
}

}  // namespace

CheckpointReader::CheckpointReader(std::string prefix, std::function<void(const std::string&)> check_path)
    : prefix_(std::move(prefix)), check_path_(std::move(check_path)) {
  check_path_(IndexPath(prefix_));
  index_ = CheckpointIndex::Read(prefix_);
}

Tensor CheckpointReader::Read(std::string_view name, std::string_view slice) const {
  try {
    return ReadSlice(name, slice);
  } catch (const Error& error) {
    throw error.In(StrCat("tensor ", Quote(name), " of the checkpoint ", Quote(prefix_)));
  }
}

std::map<int, std::string> CheckpointReader::VariableKeys() const {
  const Tensor stored = Read("_CHECKPOINTABLE_OBJECT_GRAPH", "");
  if (stored.dtype() != DataType::kString) throw DataLoss("the checkpoint's object graph is not a string");
  proto::CheckpointObjects objects;
  ParseProto(stored.scalar<std::string_view>(), Encoding::kBinary, "a checkpoint's object graph", objects);
  std::map<int, std::string> keys;
  for (int id = 0; id < objects.nodes_size(); ++id) {
    for (const auto& attribute : objects.nodes(id).attributes()) {
      if (attribute.name() == "VARIABLE_VALUE") keys[id] = attribute.checkpoint_key();
    }
  }
  return keys;
}

proto::BundleEntry CheckpointReader::FindEntry(std::string_view key) const {
  const auto found = index_.entries.find(key);
  if (found == index_.entries.end()) throw NotFound("there is no such tensor");
  return ParseBundleEntry(found->second);
}

Tensor CheckpointReader::ReadSlice(std::string_view name, std::string_view slice) const {
  const proto::BundleEntry entry = FindEntry(name);
  if (slice.empty() && entry.slices().empty()) return ReadStored(entry);
  const Shape full = FullShapeFromProto(entry.shape());
  const CheckpointSlice wanted = slice.empty() ? CheckpointSlice::Whole(full) : CheckpointSlice::Parse(slice);
  if (wanted.full() != full) throw InvalidArgument("it has the shape ", full, ", but is restored as ", wanted.full());
  Tensor result(TypeFromProto(entry.dtype()), wanted.shape());
  int64_t covered =
      entry.slices().empty() ? CheckpointSlice::Whole(full).CopyOverlap(ReadStored(entry), wanted, result) : 0;
  for (const auto& source : entry.slices()) {
    const CheckpointSlice stored = SliceFromProto(source, full);
    if (stored.Overlaps(wanted)) covered += stored.CopyOverlap(ReadStored(FindEntry(stored.Key(name))), wanted, result);
  }
  if (covered != result.size()) throw DataLoss("its stored slices do not make up the part that is asked for");
  return result;
}

Tensor CheckpointReader::ReadStored(const proto::BundleEntry& entry) const {
  const DataType dtype = TypeFromProto(entry.dtype());
  if (HoldsObjects(dtype)) throw Unimplemented("stored tensors of type ", dtype, " are not supported");
  const Shape shape = FullShapeFromProto(entry.shape());
  const std::string path = ShardPath(prefix_, entry.shard_id(), index_.num_shards);
  check_path_(path);
  const InputFile file(path);
  const bool is_string = dtype == DataType::kString;
  const bool fits = is_string ? shape.num_elements() <= entry.size()
                              : CheckedMul(shape.num_elements(), SizeOf(dtype)) == entry.size();
  if (!fits || entry.offset() < 0) throw DataLoss("its size, ", entry.size(), " bytes, does not fit its shape ", shape);
  if (entry.size() > file.size() - entry.offset()) {
    throw DataLoss(Quote(path), " is cut short: it has ", file.size(), " bytes, and the tensor starts at byte ",
                   entry.offset(), " and has ", entry.size());
  }
  Tensor tensor(dtype, shape);
  std::string encoded(is_string ? entry.size() : 0, '\0');
  const std::span<char> bytes(is_string ? encoded.data() : reinterpret_cast<char*>(tensor.bytes()), entry.size());
  file.ReadAt(entry.offset(), bytes);
  const Crc32c crc = is_string ? DecodeStrings(encoded, tensor) : Crc32c().Add({bytes.data(), bytes.size()});
  if (crc.masked() != entry.crc32c())
    throw DataLoss("its bytes in ", Quote(path), " are damaged: the checksum differs");
  NormalizeBools(tensor);
  return tensor;
}

}  // namespace headrace
