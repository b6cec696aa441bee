#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace headrace {

using SortedTable = std::map<std::string, std::string, std::less<>>;

// All the entries of a LevelDB-style table, which is what a checkpoint's index is. Throws DATA_LOSS if it is damaged.
SortedTable ParseSortedTable(std::string_view file);

// Such a table, with no compression.
std::string SerializeSortedTable(const SortedTable& table);

}  // namespace headrace
