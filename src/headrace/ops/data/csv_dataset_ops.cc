#include "headrace/formats/csv/strict_reader.h"
#include "headrace/ops/data/file_dataset.h"

namespace headrace {
namespace {

enum Input { kCompression = 1, kBufferSize, kHeader, kDelimiter, kHasQuotes, kNaValue, kSelected, kFirstDefault };

void CsvShape(ShapeContext& c) {
  FileDatasetShape(c, kSelected);
  c.InputOfRank(kSelected, 1);
  const int defaults_end = kFirstDefault + static_cast<int>(c.attrs().Types("output_types").size());
  if (defaults_end < c.num_inputs()) c.InputOfRank(defaults_end, 1);
}

std::shared_ptr<const StrictCsvSchema> SchemaOf(const DatasetNode& node) {
  std::vector<const Tensor*> defaults;
  for (int c = 0; c < std::ssize(node.spec().types); ++c) defaults.push_back(&node.Input(kFirstDefault + c));
  const bool can_exclude = kFirstDefault + std::ssize(defaults) < node.num_inputs();
  return std::make_shared<StrictCsvSchema>(
      StrictCsvSchema::Options{.delimiter = node.Input(kDelimiter).scalar<std::string_view>(),
                               .has_quotes = node.Bool(kHasQuotes),
                               .na_value = node.Input(kNaValue).scalar<std::string_view>(),
                               .selected = node.Input(kSelected).values<int64_t>(),
                               .excluded = can_exclude ? node.Input(-1).values<int64_t>() : std::span<const int64_t>(),
                               .defaults = defaults});
}

class CsvDataset final : public FileDataset {
 public:
  explicit CsvDataset(const DatasetNode& node)
      : FileDataset(node, node.spec(), CompressionNamed(node.Text(kCompression))),
        has_header_(node.Bool(kHeader)),
        schema_(SchemaOf(node)) {
    node.AtLeast(1, kBufferSize, "buffer_size");
  }

 private:
  // Gives the stretches of good records, and throws for each bad one in its turn.
  class Stretches final : public Reader {
   public:
    Stretches(const CsvDataset& dataset, size_t file, std::unique_ptr<ByteSource> source)
        : path_(dataset.paths()[file]), reader_(std::move(source), path_, dataset.has_header_, dataset.schema_) {}

    bool NextBlock(int64_t wanted, Element& columns) override {
      if (row_ == block_.rows && !ReadBlock(wanted)) return false;
      const int64_t end = fault_ < block_.faults.size() ? block_.faults[fault_].row : block_.rows;
      if (end == row_) {
        ++row_;
        throw Error(block_.faults[fault_++].error);
      }
      if (block_.faults.empty()) {
        columns = std::move(block_.columns);
      } else {
        columns.clear();
        for (const Tensor& column : block_.columns) columns.push_back(column.Rows(row_, end));
      }
      row_ = end;
      return true;
    }

   private:
    bool ReadBlock(int64_t wanted) {
      block_ = {};
      row_ = 0;
      fault_ = 0;
      try {
        block_ = reader_.Next(wanted);
      } catch (const Error& error) {
        throw LastingError(error.In(Quote(path_)));
      }
      return block_.rows > 0;
    }

    const std::string& path_;
    StrictCsvReader reader_;
    StrictCsvReader::Block block_;
    int64_t row_ = 0;
    size_t fault_ = 0;
  };

  std::unique_ptr<Reader> Open(size_t file, std::unique_ptr<ByteSource> source, int64_t /*size*/) const override {
    return std::make_unique<Stretches>(*this, file, std::move(source));
  }

  bool has_header_;
  std::shared_ptr<const StrictCsvSchema> schema_;
};

#define HEADRACE_CSV_INPUTS                                                                               \
  "(filenames: string, compression_type: string, buffer_size: int64, header: bool, field_delim: string, " \
  "use_quote_delim: bool, na_value: string, select_cols: int64, record_defaults: output_types"

constexpr OpDef kCsv = {
    .name = "CSVDataset",
    .summary = "A dataset of the records in CSV files, with a scalar for each column.",
    .signature = HEADRACE_CSV_INPUTS ") -> (handle: variant)",
    .attrs = "output_types: list({float, double, int32, int64, string}) >= 1; output_shapes: list(shape) >= 1",
    .traits = kMakesDataset,
    .shape = CsvShape,
    .kernel = Makes<CsvDataset>};

constexpr std::array kOps = {
    kCsv,
    Version(kCsv, "ExperimentalCSVDataset"),
    Version(kCsv, "CSVDatasetV2", kCsv.attrs, HEADRACE_CSV_INPUTS ", exclude_cols: int64) -> (handle: variant)"),
};

}  // namespace

OpTable CsvDatasetOps() { return kOps; }

}  // namespace headrace
