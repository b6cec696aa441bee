#pragma once

// _Attention's attribute `labels` has a string for each input and then for the output, with a label for each axis.
// Axes of the batch have capital letters, and are in every operand but perhaps the mask.
namespace headrace::attention {

inline constexpr char kQuery = 'q';
inline constexpr char kKey = 'k';        // It is last in the mask.
inline constexpr char kDepth = 'd';      // It is last in the queries, and in the keys unless kKey is.
inline constexpr char kWidth = 'w';      // It is last in the values and in the output.
inline constexpr char kBroadcast = '1';  // An axis of the mask that has one element.

}  // namespace headrace::attention
