#include "headrace/ops/data/file_dataset.h"

#include "headrace/ops/data/slices.h"

namespace headrace {

class FileDataset::Iterator final : public BlockIterator {
 public:
  explicit Iterator(const FileDataset& dataset) : dataset_(dataset) {}

 private:
  bool NextBlock(const RunState& state, int64_t wanted, Element& columns) override {
    for (; file_ < dataset_.paths_.size(); ++file_) {
      if (!reader_) reader_ = Open(state);
      if (reader_->NextBlock(wanted, columns)) return true;
      reader_ = nullptr;
    }
    return false;
  }

  std::unique_ptr<Reader> Open(const RunState& state) const {
    const std::string& path = dataset_.paths_[file_];
    bool is_open = false;
    try {
      state.CheckAccess(Access::kRead, path);
      InputFile file(path);
      is_open = true;
      const int64_t size = dataset_.compression_ == Compression::kNone ? file.size() : -1;
      return dataset_.Open(file_, Decompress(SourceOfFile(std::move(file)), dataset_.compression_), size);
    } catch (const Error& error) {
      throw LastingError(is_open ? error.In(Quote(path)) : error);
    }
  }

  const FileDataset& dataset_;
  size_t file_ = 0;
  std::unique_ptr<Reader> reader_;
};

FileDataset::FileDataset(const DatasetNode& node, ElementSpec spec, Compression compression)
    : Dataset(std::move(spec)), compression_(compression) {
  for (const std::string_view path : node.Input(0).values<std::string_view>()) paths_.emplace_back(path);
}

IteratorPtr FileDataset::MakeIterator(const RunState& /*state*/) const { return std::make_unique<Iterator>(*this); }

Compression CompressionNamed(std::string_view name) {
  if (name.empty()) return Compression::kNone;
  if (name == "GZIP") return Compression::kGzip;
  if (name == "ZLIB") return Compression::kZlib;
  throw InvalidArgument("compression_type is ", Quote(name), ", but must be '', 'ZLIB' or 'GZIP'");
}

void FileDatasetShape(ShapeContext& c, int scalars_end) {
  if (c.Input(0).rank() > 1) throw InvalidArgument("filenames must be a scalar or a vector, but is ", c.Input(0));
  CheckScalars(c, 1, scalars_end);
  ScalarShape(c);
}

}  // namespace headrace
