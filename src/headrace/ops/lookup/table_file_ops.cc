#include <algorithm>
#include <string>
#include <vector>

#include "headrace/base/file.h"
#include "headrace/formats/csv/numbers.h"
#include "headrace/ops/lookup/table.h"
#include "headrace/ops/op.h"
#include "headrace/ops/reference_form.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// What key_index and value_index may be, besides a column's number.
constexpr int64_t kLineNumber = -1;
constexpr int64_t kWholeLine = -2;

struct Format {
  int64_t key_index;
  int64_t value_index;
  int64_t lines;  // How many to read, or -1 for all.
  int64_t offset;
  std::string delimiter;
};

std::vector<std::string_view> SplitLines(std::string_view text, int64_t wanted) {
  std::vector<std::string_view> lines;
  while (!text.empty() && std::ssize(lines) != wanted) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.empty()) throw InvalidArgument("line ", lines.size() + 1, " is empty");
    lines.push_back(line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  if (std::ssize(lines) < wanted)
    throw InvalidArgument("there are ", lines.size(), " lines, but vocab_size is ", wanted);
  if (lines.empty()) throw OutOfRange("there are no lines to read");
  return lines;
}

std::string_view Field(std::string_view line, int64_t index, char delimiter) {
  if (index == kWholeLine) return line;
  for (int64_t column = 0; column < index; ++column) {
    const size_t end = line.find(delimiter);
    if (end == std::string_view::npos) throw InvalidArgument("it has ", column + 1, " columns, but needs ", index + 1);
    line.remove_prefix(end + 1);
  }
  return line.substr(0, line.find(delimiter));
}

// TensorFlow adds the offset to line numbers and to int32 fields, but not to int64 ones.
template <class T>
T Parse(std::string_view field, int64_t offset) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return field;
  } else {
    T number{};
    if (!ParseNumber(field, number)) throw InvalidArgument(Quote(field), " is not a valid ", kDataTypeOf<T>);
    if constexpr (std::is_same_v<T, int32_t>) return static_cast<T>(static_cast<uint64_t>(offset) + number);
    return number;
  }
}

Tensor ReadColumn(std::span<const std::string_view> lines, int64_t index, DataType dtype, const Format& format) {
  if ((index == kLineNumber && dtype != DataType::kInt64) || (index == kWholeLine && IsFloating(dtype))) {
    throw InvalidArgument(index == kLineNumber ? "a line number" : "a whole line", " cannot be read as ", dtype);
  }
  Tensor column(dtype, {std::ssize(lines)});
  if (index == kLineNumber) {
    for (int64_t i = 0; i < column.size(); ++i) column.values<int64_t>()[i] = CheckedAdd(i, format.offset);
    return column;
  }
  Dispatch(kStrings + kIndexTypes + kFloats, dtype, [&]<class T>() {
    for (size_t i = 0; i < lines.size(); ++i) {
      try {
        column.values<T>()[i] = Parse<T>(Field(lines[i], index, format.delimiter[0]), format.offset);
      } catch (const Error& error) {
        throw error.In(StrCat("line ", i + 1));
      }
    }
  });
  return column.Clone();  // Strings still point into the file's text.
}

void Fill(Table& table, std::string text, const Format& format) {
  std::erase(text, '\r');
  const std::vector<std::string_view> lines = SplitLines(text, format.lines);
  const Tensor keys = ReadColumn(lines, format.key_index, table.layout().key_type, format);
  const Tensor values = ReadColumn(lines, format.value_index, table.layout().value_type, format);
  // Nodes that share a table each fill it, and the first one counts.
  if (table.size() == 0) table.Import(keys, values);
}

void FromFileShape(ShapeContext& c) { c.InputOfRank(1, 0); }

Kernel MakeFromFile(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const Format format{attrs.Int("key_index"), attrs.Int("value_index"), attrs.Int("vocab_size"), attrs.Int("offset"),
                      attrs.String("delimiter")};
  if (format.delimiter.size() != 1)
    throw InvalidArgument("the delimiter is ", Quote(format.delimiter), ", but must be one byte");
  return [format](RunContext& run) {
    auto& table = run.Input(0).object<Table>();
    table.CheckStatic();
    const std::string path(run.Input(1).scalar<std::string_view>());
    if (path.empty()) throw InvalidArgument("the file name is empty");
    run.state().CheckAccess(Access::kRead, path);
    std::string text = ReadFile(path);
    try {
      Fill(table, std::move(text), format);
    } catch (const Error& error) {
      throw error.In(Quote(path));
    }
  };
}

constexpr OpDef kFromFile = {
    .name = "InitializeTableFromTextFileV2",
    .summary = "Fills a static table from the lines of a file.",
    .signature = "(table_handle: resource, filename: string) -> ()",
    .attrs =
        "key_index: int >= -2; value_index: int >= -2; vocab_size: int >= -1 = -1; delimiter: string = '\t'; "
        "offset: int = 0",
    .traits = Trait::kWritesState,
    .shape = FromFileShape,
    .kernel = MakeFromFile};

constexpr std::array kOps = {
    kFromFile,
    WithReference(kFromFile, "InitializeTableFromTextFile", "(table_handle: Ref(string), filename: string) -> ()"),
};

}  // namespace

OpTable TableFileOps() { return kOps; }

}  // namespace headrace
