#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/base/byte_source.h"
#include "headrace/base/mutex.h"
#include "headrace/formats/csv/strict_schema.h"

namespace headrace {

// Reads a CSV file into typed columns by the rules of TensorFlow's CSVDataset, on all the threads in force.
// A UTF-8 byte order mark is dropped.
class StrictCsvReader {
 public:
  // A record that cannot be read, and why: with the file, the line and the column.
  struct Fault {
    int64_t row;
    Error error;
  };

  // A row for each record, the faulty ones included. A faulty header has one too.
  struct Block {
    int64_t rows = 0;
    std::vector<Tensor> columns;
    std::vector<Fault> faults;  // In the order of their rows.
  };

  StrictCsvReader(std::unique_ptr<ByteSource> source, std::string name, bool has_header,
                  std::shared_ptr<const StrictCsvSchema> schema);
  ~StrictCsvReader();

  // The next records: a multiple of `wanted` where it can be. There are none at the end. What the source throws is
  // thrown, then and ever after, once the records before it have been given.
  Block Next(int64_t wanted);

 private:
  struct Chunk;
  struct Piece;
  struct Filling;

  // Reads until a record is pending. False if there is none.
  bool Prime();
  std::optional<Error> TakeHeader();
  int64_t BlockRows(int64_t wanted) const;
  void Fill(Filling& filling);
  std::optional<Piece> Place(Filling& filling);
  void Convert(Piece& piece, Filling& filling);
  bool ReadAndScan(int64_t enough_rows);
  std::unique_ptr<Chunk> SpareChunk();

  std::string name_;
  bool expects_header_;
  std::shared_ptr<const StrictCsvSchema> schema_;

  Mutex reading_;  // Guards these three while a block is filled, and is taken before the other.
  CsvChunkReader chunks_;
  bool ended_ = false;
  std::optional<Error> failure_;

  Mutex mutex_;  // Guards the rest, and the Filling.
  std::deque<std::unique_ptr<Chunk>> pending_;
  int64_t scanned_rows_ = 0;  // That no earlier block has taken.
  int64_t first_line_ = 1;    // Of the first pending chunk.
  // Memory to use again. Some of the texts may still have strings that point into them.
  std::vector<std::unique_ptr<Chunk>> spare_chunks_;
  std::deque<std::shared_ptr<CsvText>> spare_texts_;
};

}  // namespace headrace
