#include "headrace/formats/tfrecord.h"
#include "headrace/ops/data/file_dataset.h"
#include "headrace/tensor/string_writer.h"

// Datasets of the strings in files: lines, TFRecords and records of one length.
namespace headrace {
namespace {

using Record = std::optional<std::string_view>;

class RecordDataset : public FileDataset {
 protected:
  RecordDataset(const DatasetNode& node, Compression compression)
      : FileDataset(node, {{DataType::kString}, {PartialShape::Scalar()}}, compression) {}

  // Gathers into blocks what NextRecord gives.
  class RecordReader : public Reader {
   public:
    // After an error, the pass either goes on with the next file or meets the same error again.
    RecordReader(std::string_view path, bool error_ends_file) : path_(path), error_ends_file_(error_ends_file) {}

    bool NextBlock(int64_t wanted, Element& columns) final {
      const auto heap = std::make_shared<StringHeap>();
      const std::vector<std::string_view> records = Gather(wanted, *heap);
      if (records.empty()) {
        if (!error_) return false;
        if (error_ends_file_) throw *std::exchange(error_, std::nullopt);
        throw LastingError(*error_);
      }
      Tensor block(DataType::kString, {std::ssize(records)});
      std::ranges::copy(records, block.values<std::string_view>().begin());
      block.Hold(heap);
      columns = {std::move(block)};
      return true;
    }

   private:
    // It lasts until the next call.
    virtual Record NextRecord() = 0;

    std::vector<std::string_view> Gather(int64_t wanted, StringHeap& heap) {
      // A record that is kept keeps its block, so blocks are only as large as makes their cost small.
      constexpr size_t kBlockBytes = size_t{16} << 10;
      std::vector<std::string_view> records;
      try {
        for (size_t bytes = 0; !ended_ && (bytes < kBlockBytes || std::ssize(records) % wanted != 0);) {
          const Record record = NextRecord();
          ended_ = !record;
          if (record) bytes += records.emplace_back(heap.Copy(*record)).size() + sizeof(std::string_view);
        }
      } catch (const Error& error) {
        error_ = error.In(Quote(path_));
        ended_ = true;
      }
      return records;
    }

    std::string_view path_;
    bool error_ends_file_;
    bool ended_ = false;
    std::optional<Error> error_;
  };
};

// A line ends at LF. Every CR is dropped, also one in the middle of a line.
class TextLineDataset final : public RecordDataset {
 public:
  explicit TextLineDataset(const DatasetNode& node) : RecordDataset(node, CompressionNamed(node.Text(1))) {
    node.AtLeast(0, 2, "buffer_size");
  }

 private:
  class Lines final : public RecordReader {
   public:
    Lines(std::string_view path, std::unique_ptr<ByteSource> source)
        : RecordReader(path, false), input_(std::move(source)) {}

   private:
    std::string_view Pending() { return input_.Peek(input_.pending().size()); }

    Record NextRecord() override {
      size_t end = Pending().find('\n');
      for (size_t searched = Pending().size(); end == std::string_view::npos && input_.Refill();) {
        end = Pending().find('\n', std::exchange(searched, Pending().size()));
      }
      const bool is_last = end == std::string_view::npos;
      std::string_view line = Pending().substr(0, end);
      input_.Consume(line.size() + (is_last ? 0 : 1));
      if (line.find('\r') != std::string_view::npos) {
        std::erase(without_returns_.assign(line), '\r');
        line = without_returns_;
      }
      return is_last && line.empty() ? Record() : line;
    }

    ReadAhead input_;
    std::string without_returns_;
  };

  std::unique_ptr<Reader> Open(size_t file, std::unique_ptr<ByteSource> source, int64_t /*size*/) const override {
    return std::make_unique<Lines>(paths()[file], std::move(source));
  }
};

// For TFRecords alone, TensorFlow takes a name that it does not know to mean no compression.
Compression TfRecordCompression(std::string_view name) {
  return name == "GZIP" || name == "ZLIB" ? CompressionNamed(name) : Compression::kNone;
}

class TfRecordDataset final : public RecordDataset {
 public:
  explicit TfRecordDataset(const DatasetNode& node) : RecordDataset(node, TfRecordCompression(node.Text(1))) {
    node.Tunable(0, 2, "buffer_size");
    offsets_.resize(paths().size());
    if (node.num_inputs() < 4 || node.Input(3).size() == 0) return;
    const std::span<const int64_t> offsets = node.Input(3).values<int64_t>();
    if (offsets.size() != offsets_.size() || std::ranges::min(offsets) < 0) {
      throw InvalidArgument("byte_offsets is [", StrJoin(offsets), "], but must have a position in each of ",
                            offsets_.size(), " files");
    }
    std::ranges::copy(offsets, offsets_.begin());
  }

 private:
  class Records final : public RecordReader {
   public:
    Records(std::string_view path, TfRecordReader reader) : RecordReader(path, true), reader_(std::move(reader)) {}

   private:
    Record NextRecord() override { return reader_.Next(); }

    TfRecordReader reader_;
  };

  std::unique_ptr<Reader> Open(size_t file, std::unique_ptr<ByteSource> source, int64_t /*size*/) const override {
    return std::make_unique<Records>(paths()[file], TfRecordReader(std::move(source), offsets_[file]));
  }

  std::vector<int64_t> offsets_;
};

class FixedLengthDataset final : public RecordDataset {
 public:
  explicit FixedLengthDataset(const DatasetNode& node)
      : RecordDataset(node, node.num_inputs() > 5 ? CompressionNamed(node.Text(5)) : Compression::kNone),
        header_(node.AtLeast(0, 1, "header_bytes")),
        record_(node.AtLeast(1, 2, "record_bytes")),
        footer_(node.AtLeast(0, 3, "footer_bytes")) {
    node.AtLeast(0, 4, "buffer_size");
  }

 private:
  class Records final : public RecordReader {
   public:
    Records(const FixedLengthDataset& dataset, size_t file, std::unique_ptr<ByteSource> source)
        : RecordReader(dataset.paths()[file], false),
          input_(std::move(source)),
          record_(dataset.record_),
          footer_(dataset.footer_) {
      input_.Skip(dataset.header_);
    }

   private:
    // Bytes are a record only if the footer can still follow them.
    Record NextRecord() override {
      const std::string_view bytes = input_.Peek(record_ + footer_);
      if (bytes.size() < record_ + footer_) return std::nullopt;
      input_.Consume(record_);
      return bytes.substr(0, record_);
    }

    ReadAhead input_;
    size_t record_;
    size_t footer_;
  };

  std::unique_ptr<Reader> Open(size_t file, std::unique_ptr<ByteSource> source, int64_t size) const override {
    const int64_t frame = CheckedAdd(header_, footer_);
    if (size >= 0 && (size < frame || (size - frame) % record_ != 0)) {
      throw InvalidArgument("its ", size, " bytes are not a header of ", header_, ", records of ", record_,
                            " and a footer of ", footer_);
    }
    return std::make_unique<Records>(*this, file, std::move(source));
  }

  int64_t header_;
  int64_t record_;
  int64_t footer_;
};

Element WriteTfRecords(const DatasetNode& node) {
  const std::string path = node.Text(1);
  node.state().CheckAccess(Access::kWrite, path);
  const Compression compression = TfRecordCompression(node.Text(2));
  const ElementSpec strings{{DataType::kString}, {PartialShape::Scalar()}};
  const IteratorPtr input = node.Source()->Iterate(node.state());
  OutputFile file(path);
  // Gzip members may follow each other, but TensorFlow reads only one zlib stream.
  constexpr size_t kPieceBytes = size_t{1} << 20;
  std::string piece;
  for (Element element; input->Next(node.state(), element);) {
    strings.Check(element);
    AppendTfRecord(piece, element[0].scalar<std::string_view>());
    if (piece.size() < kPieceBytes || compression == Compression::kZlib) continue;
    file.Write(Compress(piece, compression));
    piece.clear();
  }
  file.Write(Compress(piece, compression));
  file.Commit();
  return {};
}

template <int kScalarsEnd>
void RecordsShape(ShapeContext& c) {
  FileDatasetShape(c, std::min(kScalarsEnd, c.num_inputs()));
}

constexpr std::string_view kMetadata = "metadata: string = ''";
constexpr std::string_view kPlainSignature =
    "(filenames: string, compression_type: string, buffer_size: int64) -> (handle: variant)";

constexpr OpDef kTfRecords = {.name = "TFRecordDataset",
                              .summary = "A dataset of the records in TFRecord files.",
                              .signature = kPlainSignature,
                              .attrs = kMetadata,
                              .traits = kMakesDataset,
                              .shape = RecordsShape<3>,
                              .kernel = Makes<TfRecordDataset>};

constexpr OpDef kFixedLength = {.name = "FixedLengthRecordDataset",
                                .summary = "A dataset of the equally long records in files.",
                                .signature =
                                    "(filenames: string, header_bytes: int64, record_bytes: int64, "
                                    "footer_bytes: int64, buffer_size: int64) -> (handle: variant)",
                                .attrs = kMetadata,
                                .traits = kMakesDataset,
                                .shape = RecordsShape<6>,
                                .kernel = Makes<FixedLengthDataset>};

constexpr OpDef kWrite = {.name = "DatasetToTFRecord",
                          .summary = "Writes a dataset of strings to a TFRecord file.",
                          .signature = "(input_dataset: variant, filename: string, compression_type: string) -> ()",
                          .traits = kRunsDataset,
                          .shape = AllAreScalars,
                          .kernel = Reads<WriteTfRecords>};

constexpr std::array kOps = {
    OpDef{.name = "TextLineDataset",
          .summary = "A dataset of the lines in files.",
          .signature = kPlainSignature,
          .attrs = kMetadata,
          .traits = kMakesDataset,
          .shape = RecordsShape<3>,
          .kernel = Makes<TextLineDataset>},
    kTfRecords,
    Version(kTfRecords, "TFRecordDatasetV2", kMetadata,
            "(filenames: string, compression_type: string, buffer_size: int64, byte_offsets: int64) -> "
            "(handle: variant)"),
    kFixedLength,
    Version(kFixedLength, "FixedLengthRecordDatasetV2", kMetadata,
            "(filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64, "
            "compression_type: string) -> (handle: variant)"),
    kWrite,
    Version(kWrite, "ExperimentalDatasetToTFRecord"),
};

}  // namespace

OpTable RecordDatasetOps() { return kOps; }

}  // namespace headrace
