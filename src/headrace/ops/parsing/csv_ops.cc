#include <algorithm>
#include <vector>

#include "headrace/formats/csv/strict_schema.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// Records are scanned about this much at a time, which stays in L2 with its index.
constexpr size_t kGroupBytes = size_t{64} << 10;
constexpr double kCyclesPerField = 20;

void DecodeCsvShape(ShapeContext& c) { c.SetOutputs(c.Input(0)); }

// Cuts the next field, and the delimiter after it, off the record. Returns the field with its quotes.
std::string_view CutField(std::string_view& rest, const CsvDialect& dialect) {
  size_t end = 0;
  if (dialect.has_quotes && rest[0] == '"') {
    const auto closes = [&](size_t at) { return at + 1 == rest.size() || rest[at + 1] == dialect.delimiter; };
    for (end = rest.find('"', 1); end != std::string_view::npos && !closes(end); end = rest.find('"', end + 2)) {
      if (rest[end + 1] != '"') throw InvalidArgument("a quote within quotes must be doubled");
    }
    if (end++ == std::string_view::npos) throw InvalidArgument("the record ends before the quote is closed");
  } else {
    end = std::min(rest.find(dialect.delimiter), rest.size());
    if (rest.substr(0, end).find_first_of(dialect.has_quotes ? "\"\r\n" : "\r\n") != std::string_view::npos) {
      throw InvalidArgument("a field that holds a quote or a line end must be in quotes");
    }
  }
  return std::exchange(rest, rest.substr(std::min(end + 1, rest.size()))).substr(0, end);
}

// DecodeCSV has a parser of its own, which agrees with CSVDataset's on regular records. It skips line ends before a
// field, finds no field in an empty record, and reads nothing past the last column that it wants.
void DecodeCarefully(const StrictCsvSchema& schema, std::string_view record, std::span<Tensor> columns, int64_t row,
                     StringHeap& heap) {
  size_t column = 0;
  int64_t fields = 0;
  const auto add = [&](std::string_view text) {
    if (column < columns.size() && schema.field(column) == fields) {
      const bool is_quoted = schema.dialect().has_quotes && text.starts_with('"');
      schema.Store(column, is_quoted ? UnquoteField(text, heap) : text, columns[column], row);
      ++column;
    }
    ++fields;
  };
  const auto is_done = [&] { return schema.ignores_rest() && column == columns.size(); };
  try {
    for (std::string_view rest = record; !is_done();) {
      rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
      if (rest.empty()) break;
      add(CutField(rest, schema.dialect()));
    }
    if (!is_done() && record.ends_with(schema.dialect().delimiter)) add({});
  } catch (const Error& error) {
    throw error.In(StrCat("record ", row, ", column ", fields + 1));
  }
  try {
    schema.CheckFieldCount(fields);
  } catch (const Error& error) {
    throw error.In(StrCat("record ", row));
  }
}

// Decodes records as the lines of one text, into the rows from `row` on.
void DecodeGroup(const StrictCsvSchema& schema, std::span<const std::string_view> records, std::span<Tensor> columns,
                 int64_t row, CsvText& memory, CsvIndex& index) {
  std::string joined;
  for (const std::string_view record : records) joined.append(record) += '\n';
  memory.text.Assign(joined);
  bool is_plain = schema.suits_scanner() && joined.size() < UINT32_MAX;
  if (is_plain) index.Scan(memory.text.view(), schema.dialect());
  is_plain = is_plain && index.is_regular() && index.num_records() == std::ssize(records);
  for (int64_t i = 0; is_plain && i < std::ssize(records); ++i) {
    is_plain = !records[i].empty() && index.Record(i).size() == records[i].size();
  }
  const auto decode = [&](int64_t i) {
    DecodeCarefully(schema, memory.unescaped.Copy(records[i]), columns, row + i, memory.unescaped);
  };
  if (is_plain) {
    std::ranges::for_each(schema.Convert(index, 0, std::ssize(records), columns, row, memory.unescaped), decode);
  } else {
    for (int64_t i = 0; i < std::ssize(records); ++i) decode(i);
  }
}

void Decode(RunContext& run, const std::shared_ptr<const StrictCsvSchema>& schema) {
  const std::span<const std::string_view> records = run.Input<std::string_view>(0);
  std::vector<size_t> starts;
  size_t bytes = kGroupBytes;
  for (size_t i = 0; i < records.size(); bytes += records[i++].size() + 1) {
    if (bytes < kGroupBytes) continue;
    starts.push_back(i);
    bytes = 0;
  }
  const auto groups = std::ssize(starts);
  starts.push_back(records.size());

  struct Owners {
    std::shared_ptr<const StrictCsvSchema> schema;
    std::vector<CsvText> texts;
  };
  const auto owners = std::make_shared<Owners>(Owners{schema, std::vector<CsvText>(groups)});
  const std::span<Tensor> columns(&run.Output(0), run.num_outputs());
  for (Tensor& column : columns) {
    if (column.dtype() == DataType::kString) column.Hold(owners);
  }
  const double fields = static_cast<double>(records.size() * columns.size());
  ParallelFor(groups, kCyclesPerField * fields / std::max<double>(groups, 1), [&](int64_t begin, int64_t end) {
    CsvIndex index;
    for (int64_t g = begin; g < end; ++g) {
      DecodeGroup(*schema, records.subspan(starts[g], starts[g + 1] - starts[g]), columns, starts[g], owners->texts[g],
                  index);
    }
  });
}

Kernel MakeDecodeCsv(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const auto make_schema = [delimiter = attrs.String("field_delim"), has_quotes = attrs.Bool("use_quote_delim"),
                            na_value = attrs.String("na_value"),
                            selected = attrs.Ints("select_cols")](std::span<const Tensor* const> defaults) {
    return std::make_shared<const StrictCsvSchema>(
        StrictCsvSchema::Options{delimiter, has_quotes, na_value, selected, {}, defaults});
  };
  std::vector<const Tensor*> defaults;
  for (int i = 1; i < setup.num_inputs(); ++i) defaults.push_back(setup.Constant(i));
  if (std::ranges::count(defaults, nullptr) == 0) {
    return [schema = make_schema(defaults)](RunContext& run) { Decode(run, schema); };
  }
  return [make_schema](RunContext& run) { Decode(run, make_schema(run.inputs().subspan(1))); };
}

constexpr std::array kOps = {
    OpDef{.name = "DecodeCSV",
          .summary = "Reads each string as a CSV record, and gives a tensor for each column.",
          .signature = "(records: string, record_defaults: OUT_TYPE) -> (output: OUT_TYPE)",
          .attrs = "OUT_TYPE: list({float, double, int32, int64, string}) >= 1; field_delim: string = ','; "
                   "use_quote_delim: bool = true; na_value: string = ''; select_cols: list(int) = []",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = DecodeCsvShape,
          .kernel = MakeDecodeCsv},
};

}  // namespace

OpTable CsvOps() { return kOps; }

}  // namespace headrace
