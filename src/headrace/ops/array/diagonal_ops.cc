#include <algorithm>

#include "headrace/ops/array/fill.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/strided_copy.h"

namespace headrace {
namespace {

// The diagonals from `lower` to `upper`, where 0 is the main one and those above it are positive.
struct Band {
  // From the input k: one diagonal, or the lowest and the highest.
  static Band Of(const Tensor& k) {
    if (k.rank() > 1 || k.size() < 1 || k.size() > 2) {
      throw InvalidArgument("k has the shape ", k.shape(), ", but must be a scalar or a vector of one or two");
    }
    const Band band = {k.IntAt(0), k.IntAt(k.size() - 1)};
    if (band.lower > band.upper) throw InvalidArgument("k[0], ", band.lower, ", is above k[1], ", band.upper);
    return band;
  }

  int64_t count() const { return upper - lower + 1; }
  // How many rows, and columns, a matrix has more than the longest diagonal has elements, at the least.
  int64_t spare_rows() const { return -std::min<int64_t>(upper, 0); }
  int64_t spare_columns() const { return std::max<int64_t>(lower, 0); }
  int64_t Longest(int64_t rows, int64_t columns) const {
    return std::min(rows - spare_rows(), columns - spare_columns());
  }
  // The axes that hold one matrix's diagonals, the highest first. A single diagonal has no axis to count it.
  PartialShape PackedShape(Dim length) const {
    return count() == 1 ? PartialShape{length} : PartialShape{count(), length};
  }

  int64_t lower = 0;
  int64_t upper = 0;
};

// For a shape rule. The first version of each op has no input k.
std::optional<Band> InputBand(ShapeContext& c, int k) {
  if (k >= c.num_inputs()) return Band();
  const Tensor* value = c.InputValue(k);
  return value != nullptr ? std::optional(Band::Of(*value)) : std::nullopt;
}

// The shape of a band of the matrices that input 0 holds.
PartialShape PackedShapeOf(ShapeContext& c, int k) {
  const PartialShape input = c.InputOfMinRank(0, 2);
  const std::optional<Band> band = InputBand(c, k);
  if (!input.has_rank() || !band) return {};
  const Dim rows = input[input.rank() - 2];
  const Dim columns = input.back();
  c.MixesAlong(rows);
  c.MixesAlong(columns);
  Dim length;
  if (rows.known() && columns.known()) {
    for (const int64_t diagonal : {band->lower, band->upper}) {
      if (diagonal == 0 || (diagonal > -rows.value() && diagonal < columns.value())) continue;
      throw InvalidArgument("a matrix of ", rows, " rows and ", columns, " columns has no diagonal ", diagonal);
    }
    length = band->Longest(rows.value(), columns.value());
  }
  return input.Sub(0, input.rank() - 2) + band->PackedShape(length);
}

// Moves a band between matrices and its packed form, in which short diagonals are padded on one side.
class BandMover {
 public:
  enum class Direction { kPack, kUnpack };

  BandMover(const KernelSetup& setup, int k, Direction direction) : k_(k), direction_(direction) {
    if (!setup.attrs().Has("align")) return;
    pads_upper_in_front_ = setup.attrs().String("align").starts_with("RIGHT");
    pads_lower_in_front_ = setup.attrs().String("align").ends_with("RIGHT");
  }

  void Run(const RunContext& run, const Tensor& from, Tensor& to) const {
    if (from.size() == 0 || to.size() == 0) return;
    const Band band = k_ < run.num_inputs() ? Band::Of(run.Input(k_)) : Band();
    const Shape& matrices = direction_ == Direction::kPack ? from.shape() : to.shape();
    const int64_t rows = matrices[matrices.rank() - 2];
    const int64_t columns = matrices.back();
    const int64_t longest = band.Longest(rows, columns);
    const int64_t size = from.element_size();
    const int64_t diagonals = matrices.Product(0, matrices.rank() - 2) * band.count();
    ParallelFor(diagonals, static_cast<double>(20 + 2 * longest), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t d = band.upper - i % band.count();
        const Band one = {d, d};
        const int64_t length = one.Longest(rows, columns);
        if (length <= 0) continue;
        const int64_t gap = (d >= 0 ? pads_upper_in_front_ : pads_lower_in_front_) ? longest - length : 0;
        const int64_t packed = (i * longest + gap) * size;
        const int64_t spread = ((i / band.count() * rows + one.spare_rows()) * columns + one.spare_columns()) * size;
        if (direction_ == Direction::kPack) {
          CopyRows(from.bytes() + spread, (columns + 1) * size, to.bytes() + packed, size, length, size);
        } else {
          CopyRows(from.bytes() + packed, size, to.bytes() + spread, (columns + 1) * size, length, size);
        }
      }
    });
  }

 private:
  int k_;
  Direction direction_;
  bool pads_upper_in_front_ = false;
  bool pads_lower_in_front_ = false;
};

void CheckPaddingValue(const ShapeContext& c) {
  if (c.num_inputs() == 1 || !c.Input(c.num_inputs() - 1).num_elements().Differs(1)) return;
  throw InvalidArgument("padding_value has the shape ", c.Input(c.num_inputs() - 1), ", but must be a scalar");
}

void MatrixDiagPartShape(ShapeContext& c) {
  CheckPaddingValue(c);
  c.SetOutput(0, PackedShapeOf(c, 1));
}

// The rows and columns of a matrix whose longest diagonal has this length. Those given as -1 are the fewest possible,
// and if both are, the matrix is square.
PartialShape MatrixAround(const Band& band, Dim length, Dim rows, Dim columns) {
  if (!length.known() || !rows.known() || !columns.known()) return PartialShape::OfRank(2);
  const int64_t least_rows = CheckedAdd(length.value(), band.spare_rows());
  const int64_t least_columns = CheckedAdd(length.value(), band.spare_columns());
  if (rows.Is(-1) && columns.Is(-1)) rows = columns = std::max(least_rows, least_columns);
  if (rows.Is(-1)) rows = least_rows;
  if (columns.Is(-1)) columns = least_columns;
  if (band.Longest(rows.value(), columns.value()) != length.value()) {
    throw InvalidArgument("a matrix of ", rows, " rows and ", columns,
                          " columns does not fit the diagonals, which need ", least_rows, " rows and ", least_columns,
                          " columns, and more of at most one");
  }
  return {rows, columns};
}

void MatrixDiagShape(ShapeContext& c) {
  CheckPaddingValue(c);
  const auto size = [&](int i) { return i < c.num_inputs() ? (c.InputOfRank(i, 0), c.InputScalar(i)) : Dim(-1); };
  const Dim rows = size(2);
  const Dim columns = size(3);
  const std::optional<Band> band = InputBand(c, 1);
  if (!band) return;
  const int packed_rank = band->PackedShape(Dim()).rank();
  const PartialShape packed = c.InputOfMinRank(0, packed_rank);
  if (!packed.has_rank()) return;
  const int batch_rank = packed.rank() - packed_rank;
  c.SameShape(packed.From(batch_rank), band->PackedShape(Dim()), "the diagonals and the band that k gives");
  for (const Dim dim : packed.From(batch_rank)) c.MixesAlong(dim);
  c.SetOutput(0, packed.Sub(0, batch_rank) + MatrixAround(*band, packed.back(), rows, columns));
}

// MatrixDiag and MatrixDiagPart.
template <BandMover::Direction kDirection>
Kernel MakeMoveOntoPadding(const KernelSetup& setup) {
  return [mover = BandMover(setup, 1, kDirection)](RunContext& run) {
    FillWith(run.num_inputs() > 1 ? run.inputs().back()->bytes() : kZeroElement.data(), run.Output(0));
    mover.Run(run, run.Input(0), run.Output(0));
  };
}

void MatrixSetDiagShape(ShapeContext& c) {
  c.SameShape(c.Input(1), PackedShapeOf(c, 2), "the diagonals and the input's band");
  UnchangedShape(c);
}

Kernel MakeMatrixSetDiag(const KernelSetup& setup) {
  return [mover = BandMover(setup, 2, BandMover::Direction::kUnpack)](RunContext& run) {
    run.Output(0).CopyFrom(run.Input(0));
    mover.Run(run, run.Input(1), run.Output(0));
  };
}

void BandPartShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 2);
  c.InputOfRank(1, 0);
  c.InputOfRank(2, 0);
  if (input.has_rank()) c.MixesAlong(input[input.rank() - 2]);
  c.SetOutput(0, input);
}

// A negative count keeps the whole triangle.
void RunBandPart(RunContext& run) {
  const Tensor& input = run.Input(0);
  const int64_t rows = input.dim(input.rank() - 2);
  const int64_t columns = input.shape().back();
  const int64_t below = run.Input(1).IntAt(0);
  const int64_t above = run.Input(2).IntAt(0);
  if (below > rows || above > columns) {
    throw InvalidArgument("num_lower is ", below, " and num_upper ", above, ", but the matrices have only ", rows,
                          " rows and ", columns, " columns");
  }
  if (input.size() == 0) return;
  const int64_t size = input.element_size();
  ParallelFor(input.size() / columns, 20 + static_cast<double>(columns * size) / 8, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin, row = begin % rows; line < end; ++line, row = row + 1 == rows ? 0 : row + 1) {
      const int64_t first = (below < 0 ? 0 : std::clamp<int64_t>(row - below, 0, columns)) * size;
      const int64_t last = (above < 0 ? columns : std::min(row + above + 1, columns)) * size;
      std::byte* to = run.Output(0).bytes() + line * columns * size;
      std::memset(to, 0, first);
      std::memcpy(to + first, input.bytes() + line * columns * size + first, last - first);
      std::memset(to + last, 0, columns * size - last);
    }
  });
}

void DiagShape(ShapeContext& c) {
  const PartialShape diagonal = c.InputOfMinRank(0, 1);
  c.MixesAlong(diagonal[0]);
  c.SetOutput(0, diagonal + diagonal);
}

void RunDiag(RunContext& run) {
  const Tensor& diagonal = run.Input(0);
  const int64_t size = diagonal.element_size();
  FillWith(kZeroElement.data(), run.Output(0));
  CopyRows(diagonal.bytes(), size, run.Output(0).bytes(), (diagonal.size() + 1) * size, diagonal.size(), size);
}

void DiagPartShape(ShapeContext& c) {
  const PartialShape input = c.InputOfMinRank(0, 2);
  if (!input.has_rank()) return;
  c.MixesAlong(input[0]);
  c.SetOutput(0, c.SameShape(input.Sub(0, input.rank() / 2), input.From(input.rank() / 2), "both halves of the axes"));
}

void RunDiagPart(RunContext& run) {
  Tensor& diagonal = run.Output(0);
  const int64_t size = diagonal.element_size();
  CopyRows(run.Input(0).bytes(), (diagonal.size() + 1) * size, diagonal.bytes(), size, diagonal.size(), size);
}

constexpr std::string_view kDiagAttrs = "T: {bfloat16, half, float, double, int32, int64, complex64, complex128}";
constexpr std::string_view kAlignedAttrs =
    "T: type; align: {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT'";

// The same op under another name, or a later version of it.
constexpr OpDef Version(OpDef op, std::string_view name, std::string_view signature = {}, std::string_view attrs = {}) {
  op.name = name;
  if (!signature.empty()) op.signature = signature;
  if (!attrs.empty()) op.attrs = attrs;
  return op;
}

constexpr OpDef kMatrixDiagV2 = {
    .name = "MatrixDiagV2",
    .summary = "Matrices with the given diagonals.",
    .signature = "(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> (output: T)",
    .attrs = "T: type",
    .traits = Trait::kPure | Trait::kRowWise,
    .shape = MatrixDiagShape,
    .kernel = MakeMoveOntoPadding<BandMover::Direction::kUnpack>};
constexpr OpDef kMatrixDiag = Version(kMatrixDiagV2, "MatrixDiag", "(diagonal: T) -> (output: T)");

constexpr OpDef kMatrixDiagPartV2 = {.name = "MatrixDiagPartV2",
                                     .summary = "Diagonals of matrices.",
                                     .signature = "(input: T, k: int32, padding_value: T) -> (diagonal: T)",
                                     .attrs = "T: type",
                                     .traits = Trait::kPure | Trait::kRowWise,
                                     .shape = MatrixDiagPartShape,
                                     .kernel = MakeMoveOntoPadding<BandMover::Direction::kPack>};
constexpr OpDef kMatrixDiagPart = Version(kMatrixDiagPartV2, "MatrixDiagPart", "(input: T) -> (diagonal: T)");

constexpr OpDef kMatrixSetDiagV2 = {.name = "MatrixSetDiagV2",
                                    .summary = "Matrices with some diagonals replaced.",
                                    .signature = "(input: T, diagonal: T, k: int32) -> (output: T)",
                                    .attrs = "T: type",
                                    .traits = Trait::kPure | Trait::kRowWise,
                                    .shape = MatrixSetDiagShape,
                                    .kernel = MakeMatrixSetDiag};
constexpr OpDef kMatrixSetDiag = Version(kMatrixSetDiagV2, "MatrixSetDiag", "(input: T, diagonal: T) -> (output: T)");

constexpr OpDef kMatrixBandPart = {.name = "MatrixBandPart",
                                   .summary = "Matrices with all outside a band around the diagonal set to zero.",
                                   .signature = "(input: T, num_lower: Tindex, num_upper: Tindex) -> (band: T)",
                                   .attrs = "T: type; Tindex: {int32, int64} = int64",
                                   .traits = Trait::kPure | Trait::kRowWise,
                                   .shape = BandPartShape,
                                   .kernel = Plain<RunBandPart>};

constexpr std::array kOps = {
    kMatrixDiag,
    kMatrixDiagV2,
    Version(kMatrixDiagV2, "MatrixDiagV3", {}, kAlignedAttrs),
    Version(kMatrixDiag, "BatchMatrixDiag"),
    kMatrixDiagPart,
    kMatrixDiagPartV2,
    Version(kMatrixDiagPartV2, "MatrixDiagPartV3", {}, kAlignedAttrs),
    Version(kMatrixDiagPart, "BatchMatrixDiagPart"),
    kMatrixSetDiag,
    kMatrixSetDiagV2,
    Version(kMatrixSetDiagV2, "MatrixSetDiagV3", {}, kAlignedAttrs),
    Version(kMatrixSetDiag, "BatchMatrixSetDiag"),
    kMatrixBandPart,
    Version(kMatrixBandPart, "BatchMatrixBandPart", "(input: T, num_lower: int64, num_upper: int64) -> (band: T)",
            "T: type"),
    OpDef{.name = "Diag",
          .summary = "A tensor of twice the axes, with the input on its diagonal.",
          .signature = "(diagonal: T) -> (output: T)",
          .attrs = kDiagAttrs,
          .traits = Trait::kPure,
          .shape = DiagShape,
          .kernel = Plain<RunDiag>},
    OpDef{.name = "DiagPart",
          .summary = "The diagonal of a tensor whose axes are the same twice over.",
          .signature = "(input: T) -> (diagonal: T)",
          .attrs = kDiagAttrs,
          .traits = Trait::kPure,
          .shape = DiagPartShape,
          .kernel = Plain<RunDiagPart>},
};

}  // namespace

OpTable DiagonalOps() { return kOps; }

}  // namespace headrace
