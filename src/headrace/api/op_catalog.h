#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/formats/op_descriptor.h"
#include "headrace/formats/op_list.h"

// The ops that headrace has, in TensorFlow's terms and in ND4J's. Safe from many threads.
namespace headrace {

// Sorted by name.
HEADRACE_API std::vector<OpInfo> OpCatalog();
// Throws NOT_FOUND, with the names that come close.
HEADRACE_API OpInfo GetOp(std::string_view name);

// Names are TensorFlow's. Attributes that are only the type or the length of an input are left out.
HEADRACE_API OpDescriptor DescribeOp(std::string_view name);
HEADRACE_API OpDescriptorList DescribeOps();

// The arguments of a call as ND4J passes them: a list for each type, in the order of the descriptor's indices.
struct OpArguments {
  std::vector<Tensor> inputs = {};
  std::vector<int64_t> ints = {};
  std::vector<double> floats = {};
  std::vector<bool> bools = {};
  std::vector<DataType> types = {};
  std::vector<std::string> strings = {};
};

// Runs one op, in a session of its own, and returns its outputs. The descriptor is one from DescribeOp, which may have
// been edited: its arguments reordered, optional ones removed, defaults changed.
//
// A list may stop short of optional arguments, which then have their defaults, and an array takes what the others of
// its type leave. Throws UNIMPLEMENTED where positions cannot say what is meant: two arrays of one type, a list of
// shapes, or a function.
HEADRACE_API std::vector<Tensor> CallOp(const OpDescriptor& descriptor, const OpArguments& arguments);

}  // namespace headrace
