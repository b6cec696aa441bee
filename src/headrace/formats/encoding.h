#pragma once

namespace headrace {

// How a message is written: in the wire format (.pb), or in the text format (.pbtxt).
enum class Encoding { kBinary, kText };

}  // namespace headrace
