#include "headrace/model/table/chunk_scorer.h"

#include <algorithm>
#include <cmath>

#include "headrace/model/table/csv_fields.h"
#include "headrace/tensor/tensor_text.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

// Equal but for the rounding that another order of summation brings.
bool NearlyEqual(const Tensor& a, const Tensor& b) {
  if (!IsFloating(a.dtype()) || a.shape() != b.shape()) return Identical(a, b);
  const double tolerance = IsNarrowFloat(a.dtype()) ? 1e-2 : 1e-5;
  return Dispatch(kFloats + kNarrowFloats, a.dtype(), [&]<class T>() {
    double scale = 0;
    for (const double value : a.values<T>()) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
    return std::ranges::equal(a.values<T>(), b.values<T>(), [&](double x, double y) {
      return x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance * scale;
    });
  });
}

}  // namespace

void CheckWidths(const RowModel& model, std::span<const int64_t> widths, std::vector<int64_t>& known) {
  if (known.empty()) known.assign(widths.begin(), widths.end());
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] == known[i]) continue;
    throw FailedPrecondition("the output ", Quote(model.outputs()[i].name), " has ", known[i],
                             " values for some rows and ", widths[i],
                             " for others, which fixed columns cannot hold; choose others with --output");
  }
}

void ChunkScorer::Load(std::string_view text, const CsvSchema& schema) {
  schema_ = &schema;
  index_.Scan(text, schema.dialect);
  records_.clear();
  for (int64_t record = 0; record < index_.num_records(); ++record) {
    if (schema.IsRow(index_, record)) records_.push_back(record);
  }
}

std::vector<Tensor> ChunkScorer::Run(std::span<const int64_t> records) {
  heap_ = StringHeap();
  for (const int64_t record : index_.is_ascii() ? records.first(0) : records) {
    if (FindInvalidUtf8(index_.Record(record))) throw EncodingError(options_.encoding);
  }
  // A model with a fixed batch gets the last row again and again.
  std::vector<int64_t> padded;
  if (std::ssize(records) < model_.fixed_batch()) {
    padded.assign(records.begin(), records.end());
    padded.resize(model_.fixed_batch(), records.back());
    records = padded;
  }
  std::vector<FieldValues> values = ReadFields(index_, records, *schema_, model_.fields(), heap_);
  return model_.Run(values, std::ssize(records));
}

ScoredChunk ChunkScorer::Score(std::string_view text, const CsvSchema& schema, Batching batching) {
  Load(text, schema);
  result_ = {};
  result_.lines = index_.num_lines();
  result_.blank_rows = index_.num_records() - std::ssize(records_);
  counted_offset_ = counted_lines_ = 0;
  for (std::span<const int64_t> rest = records_; !rest.empty();) {
    const size_t count = std::min<size_t>(rest.size(), batching.rows);
    if (!ScoreRecords(rest.first(count), batching)) break;
    rest = rest.subspan(count);
  }
  return std::move(result_);
}

bool ChunkScorer::ScoreRecords(std::span<const int64_t> records, Batching batching) {
  std::vector<Tensor> results;
  try {
    results = Run(records);
  } catch (const Error& error) {
    if (records.size() == 1) return Reject(records[0], error);
    if (batching.is_exact) return BlameExactBatch(records, error, batching);
    // Halving finds the first row that fails, whether it is the parser or the model that objects.
    return ScoreRecords(records.first(records.size() / 2), batching) &&
           ScoreRecords(records.subspan(records.size() / 2), batching);
  }
  model_.CheckRowAxes(results, std::max(model_.fixed_batch(), std::ssize(records)));
  Write(records, results);
  return true;
}

// Rows are tried alone only to find those at fault. The others are then scored together.
bool ChunkScorer::BlameExactBatch(std::span<const int64_t> records, const Error& error, Batching batching) {
  std::vector<int64_t> good;
  for (const int64_t& record : records) {
    try {
      if (model_.row_use().kind == RowUse::Kind::kStateful) {
        ReadFields(index_, std::span(&record, 1), *schema_, model_.fields(),
                   heap_);  // A trial run would leave its mark.
      } else {
        Run(std::span(&record, 1));
      }
      good.push_back(record);
    } catch (const Error& own) {
      if (!Reject(record, own)) return false;
    }
  }
  if (good.size() < records.size()) return good.empty() || ScoreRecords(good, batching);
  const Error shared = error.In(StrCat("in a batch of ", records.size(), " rows"));
  return std::ranges::all_of(records, [&](int64_t record) { return Reject(record, shared); });
}

bool ChunkScorer::Reject(int64_t record, Error error) {
  const size_t offset = index_.RecordStart(record);
  if (offset < counted_offset_) counted_offset_ = counted_lines_ = 0;
  counted_lines_ += CountLines(index_.text().substr(counted_offset_, offset - counted_offset_));
  counted_offset_ = offset;
  result_.bad_rows.push_back({counted_lines_, std::move(error), std::string(index_.Record(record))});
  return !options_.rejects.empty();
}

void ChunkScorer::Write(std::span<const int64_t> records, std::span<const Tensor> results) {
  std::vector<int64_t> widths;
  for (const Tensor& result : results) widths.push_back(result.shape().ProductFrom(1));
  CheckWidths(model_, widths, result_.widths);
  std::string& out = result_.predictions;
  for (int64_t row = 0; row < std::ssize(records); ++row) {
    const size_t start = out.size();
    for (const int column : schema_->kept) {
      AppendCell(out, CellText(index_.Field(records[row], column), schema_->dialect, heap_), options_.verbatim);
      out += ',';
    }
    for (size_t output = 0; output < results.size(); ++output) {
      const Tensor& result = results[output];
      for (int64_t i = row * widths[output]; i < (row + 1) * widths[output]; ++i) {
        if (result.dtype() == DataType::kString) {
          AppendCell(out, result.values<std::string_view>()[i], options_.verbatim);
        } else {
          AppendElement(out, result, i);
        }
        out += ',';
      }
    }
    if (out.size() > start) out.pop_back();
    // Readers skip an empty line.
    if (out.size() == start) out += "\"\"";
    out += '\n';
  }
  result_.rows += std::ssize(records);
}

std::optional<bool> ChunkScorer::RowsSeemIndependent(std::string_view text, const CsvSchema& schema) {
  constexpr size_t kTogether = 64;
  constexpr size_t kApart = 8;
  Load(text, schema);
  const size_t most = model_.fixed_batch() > 0 ? model_.fixed_batch() : kTogether;
  std::vector<int64_t> records;
  std::vector<std::vector<Tensor>> apart;
  // A spread of rows differs more, in length for one, than the first few would.
  const size_t count = std::min({records_.size(), most, kApart});
  for (size_t i = 0; i < count; ++i) {
    const int64_t& record = records_[i * records_.size() / count];
    try {
      std::vector<Tensor> results = Run(std::span(&record, 1));
      for (Tensor& result : results) result = result.Clone();
      apart.push_back(std::move(results));
      records.push_back(record);
    } catch (const Error&) {
      continue;  // It is reported when its turn comes.
    }
  }
  if (records.size() < 2) return std::nullopt;
  std::vector<Tensor> together;
  try {
    together = Run(records);
  } catch (const Error&) {
    return false;
  }
  model_.CheckRowAxes(together, std::max(model_.fixed_batch(), std::ssize(records)));
  for (size_t row = 0; row < apart.size(); ++row) {
    model_.CheckRowAxes(apart[row], std::max<int64_t>(model_.fixed_batch(), 1));
    for (size_t i = 0; i < together.size(); ++i) {
      if (!NearlyEqual(apart[row][i].Row(0), together[i].Row(static_cast<int64_t>(row)))) return false;
    }
  }
  return true;
}

}  // namespace headrace
