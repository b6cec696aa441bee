#include "headrace/formats/checkpoint_slice.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

// Big-endian in the fewest n bytes that hold 7n bits, with the top n bits inverted, so that keys sort as numbers do.
void AppendOrdered(std::string& key, int64_t value) {
  int bytes = 1;
  while (bytes < 10 && (value < 0 ? ~value : value) >> (7 * bytes - 1) != 0) ++bytes;
  for (int i = 0; i < bytes; ++i) {
    const int inverted = std::clamp(bytes - 8 * i, 0, 8);
    key += static_cast<char>((value >> std::min(63, 8 * (bytes - 1 - i))) ^ (0xFF00 >> inverted));
  }
}

}  // namespace

CheckpointSlice::CheckpointSlice(const Shape& full, std::vector<Extent> extents)
    : full_(full), shape_(full), extents_(std::move(extents)) {
  if (std::ssize(extents_) != full.rank())
    throw InvalidArgument("a slice has ", extents_.size(), " axes, but the shape is ", full);
  for (int axis = 0; axis < full.rank(); ++axis) {
    const auto [start, length] = extents_[axis];
    if (length == kWhole && start == 0) continue;
    if (start < 0 || length < 0 || length > full[axis] - start) {
      throw InvalidArgument("the slice ", start, ",", length, " is not within axis ", axis, " of the shape ", full);
    }
    shape_ = shape_.With(axis, length);
  }
}

CheckpointSlice CheckpointSlice::Parse(std::string_view text) {
  const auto number = [&](const std::string& word) {
    int64_t value = 0;
    if (!absl::SimpleAtoi(word, &value))
      throw InvalidArgument(Quote(text), " is not a shape and a slice, as in '200 2 100,100:-'");
    return value;
  };
  const std::vector<std::string> words = absl::StrSplit(std::string(text), ' ');
  std::vector<int64_t> sizes;
  std::transform(words.begin(), words.end() - 1, std::back_inserter(sizes), number);
  std::vector<Extent> extents;
  for (const auto axis : absl::StrSplit(words.back(), ':')) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(axis, absl::MaxSplits(',', 1));
    extents.push_back(axis == "-" ? Extent() : Extent{number(parts.first), number(parts.second)});
  }
  return {Shape(sizes), std::move(extents)};
}

std::string CheckpointSlice::Key(std::string_view name) const {
  std::string key(1, '\0');
  for (const char c : name) {
    key += c;
    if (c == '\0' || c == '\xFF') key += static_cast<char>(~c);
  }
  key.append("\0\x01", 2);
  key += extents_.empty() ? std::string(1, '\0') : std::string{'\x01', static_cast<char>(extents_.size())};
  for (const Extent& extent : extents_) {
    AppendOrdered(key, extent.start);
    AppendOrdered(key, extent.length);
  }
  return key;
}

CheckpointSlice::Extent CheckpointSlice::Overlap(const CheckpointSlice& other, int axis) const {
  const int64_t start = std::max(extents_[axis].start, other.extents_[axis].start);
  const int64_t end = std::min(extents_[axis].start + shape_[axis], other.extents_[axis].start + other.shape_[axis]);
  return {start, std::max<int64_t>(0, end - start)};
}

bool CheckpointSlice::Overlaps(const CheckpointSlice& other) const {
  for (int axis = 0; axis < full_.rank(); ++axis) {
    if (Overlap(other, axis).length == 0) return false;
  }
  return true;
}

int64_t CheckpointSlice::CopyOverlap(const Tensor& source, const CheckpointSlice& to, Tensor& target) const {
  if (source.shape() != shape_ || source.dtype() != target.dtype())
    throw DataLoss("a stored slice has the wrong shape or type");
  if (!Overlaps(to)) return 0;
  const auto from_strides = StridesOf(shape_);
  const auto to_strides = StridesOf(to.shape_);
  std::vector<StridedCopy::Axis> axes;
  int64_t from_offset = 0;
  int64_t to_offset = 0;
  int64_t count = 1;
  for (int axis = 0; axis < full_.rank(); ++axis) {
    const Extent both = Overlap(to, axis);
    axes.push_back({both.length, from_strides[axis], to_strides[axis]});
    from_offset += (both.start - extents_[axis].start) * from_strides[axis];
    to_offset += (both.start - to.extents_[axis].start) * to_strides[axis];
    count *= both.length;
  }
  StridedCopy(axes, source.element_size(), from_offset, to_offset).Run(source.bytes(), target.bytes());
  target.Keep(source);
  return count;
}

}  // namespace headrace
