#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "headrace/base/byte_source.h"

namespace headrace {

enum class Compression { kNone, kGzip, kZlib, kZstd };

// Several gzip members or zstd frames in a row read as one. Reading throws DATA_LOSS, without the file's name, if the
// data is damaged or cut short.
std::unique_ptr<ByteSource> Decompress(std::unique_ptr<ByteSource> source, Compression compression);

// The same for gzip, zstd or no compression, whichever the first bytes show.
std::unique_ptr<ByteSource> DecompressByMagic(std::unique_ptr<ByteSource> source);

// One whole gzip member or zstd frame, at a level that keeps up with scoring. Such pieces can be joined into one file.
std::string Compress(std::string_view bytes, Compression compression);

}  // namespace headrace
