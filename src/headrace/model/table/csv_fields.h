#pragma once

#include <span>
#include <vector>

#include "headrace/model/table/csv_input.h"

namespace headrace {

// Reads the fields of some records, which may repeat. Strings point into the index's text or into `heap`.
// Throws INVALID_ARGUMENT, naming the column and the text, if any of the records is bad.
std::vector<FieldValues> ReadFields(const CsvIndex& index, std::span<const int64_t> records, const CsvSchema& schema,
                                    std::span<const Field> fields, StringHeap& heap);

}  // namespace headrace
