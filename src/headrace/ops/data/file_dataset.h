#pragma once

#include <string>
#include <vector>

#include "headrace/formats/decompress.h"
#include "headrace/ops/data/dataset_op.h"

namespace headrace {

// The records of the files that a node's first input names, one file after another. A file is opened when its turn
// comes, and one that cannot be opened stops the pass for good.
class FileDataset : public Dataset {
 protected:
  // The rest of one file.
  class Reader {
   public:
    virtual ~Reader() = default;
    // As BlockIterator::NextBlock. What it throws names the file.
    virtual bool NextBlock(int64_t wanted, Element& columns) = 0;
  };

  FileDataset(const DatasetNode& node, ElementSpec spec, Compression compression);

  // `size` is the number of bytes that the source will give, or -1 if that is not known.
  virtual std::unique_ptr<Reader> Open(size_t file, std::unique_ptr<ByteSource> source, int64_t size) const = 0;

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  class Iterator;

  IteratorPtr MakeIterator(const RunState& state) const final;

  std::vector<std::string> paths_;
  Compression compression_;
};

// The compression that TensorFlow has this name for. Throws if there is none.
Compression CompressionNamed(std::string_view name);

// For shape rules: input 0 is one file's name or a vector of them, the inputs before `scalars_end` are scalars, and so
// is the output.
void FileDatasetShape(ShapeContext& c, int scalars_end);

}  // namespace headrace
