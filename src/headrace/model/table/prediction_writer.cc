#include "headrace/model/table/prediction_writer.h"

#include <filesystem>

namespace headrace {
namespace {

Compression CompressionOfName(std::string_view path) {
  if (path.ends_with(".gz")) return Compression::kGzip;
  return path.ends_with(".zst") ? Compression::kZstd : Compression::kNone;
}

std::unique_ptr<OutputFile> Create(const std::string& path, std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    const std::string theirs = input == "-" ? "/dev/stdin" : input;
    std::error_code ignored;
    if (std::filesystem::is_regular_file(theirs, ignored) &&
        std::filesystem::equivalent(theirs, path == "-" ? "/dev/stdout" : path, ignored)) {
      throw InvalidArgument("the output ", Quote(path), " is the input ", Quote(input), "; write to another file");
    }
  }
  return std::unique_ptr<OutputFile>(new OutputFile(path == "-" ? OutputFile::StandardOutput() : OutputFile(path)));
}

}  // namespace

PredictionWriter::PredictionWriter(const RowModel& model, const ScoreOptions& options)
    : model_(model),
      options_(options),
      compression_(CompressionOfName(options.output)),
      output_(Create(options.output, options.inputs)) {
  if (options.rejects.empty()) return;
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(options.rejects)) ==
      std::filesystem::weakly_canonical(std::filesystem::absolute(options.output))) {
    throw InvalidArgument("the rejected rows and the predictions cannot both go to ", Quote(options.output));
  }
  rejects_ = Create(options.rejects, options.inputs);
  rejects_->Write("file,line,reason,row\n");
}

void PredictionWriter::Encode(ScoredChunk& chunk) const {
  if (compression_ != Compression::kNone && chunk.rows > 0)
    chunk.predictions = Compress(chunk.predictions, compression_);
}

void PredictionWriter::Write(const ScoredChunk& chunk, const CsvSchema& schema, const std::string& file, int64_t line) {
  std::vector<std::string> kept_names;
  for (const int column : schema.kept) kept_names.push_back(schema.names[column]);
  if (!kept_names_) kept_names_ = kept_names;
  if (kept_names.size() != kept_names_->size()) {
    throw InvalidArgument(file, ": --keep takes ", kept_names.size(), " columns here, but took ", kept_names_->size(),
                          " from the first file");
  }
  std::string rejected;
  for (const ScoredChunk::BadRow& bad : chunk.bad_rows) {
    if (!rejects_) throw bad.error.In(StrCat(file, ": line ", line + bad.line));
    for (const std::string& cell : {file, StrCat(line + bad.line), bad.error.message(), bad.text}) {
      AppendCell(rejected, cell, options_.verbatim);
      rejected += ',';
    }
    rejected.back() = '\n';
  }
  if (rejects_) rejects_->Write(rejected);
  if (chunk.rows == 0) return;
  const bool is_first = widths_.empty();
  CheckWidths(model_, chunk.widths, widths_);
  if (is_first) WriteHeader();
  output_->Write(chunk.predictions);
}

void PredictionWriter::WriteHeader() {
  std::vector<std::string> names = kept_names_.value_or(std::vector<std::string>());
  for (size_t output = 0; output < widths_.size(); ++output) {
    const std::string& name = model_.outputs()[output].name;
    for (int64_t i = 0; i < widths_[output]; ++i) names.push_back(widths_[output] == 1 ? name : StrCat(name, "_", i));
  }
  std::string header;
  for (const std::string& name : names) {
    if (&name != names.data()) header += ',';
    AppendCell(header, name, options_.verbatim);
  }
  output_->Write(Compress(header + '\n', compression_));
}

void PredictionWriter::Commit() {
  if (widths_.empty()) {
    for (size_t output = 0; output < model_.outputs().size(); ++output) {
      const Dim width = model_.OutputWidth(output);
      widths_.push_back(width.known() ? width.value() : 1);
    }
    WriteHeader();
  }
  if (rejects_) rejects_->Commit();
  output_->Commit();
}

}  // namespace headrace
