#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "headrace/api/graph_builder.h"

// The attributes that the user of a builder need not give.
namespace headrace {

// Whether the signature says that the attribute is the type or the length of an input.
bool DescribesInput(const Signature& signature, const AttrDef& attr);

// Sets those attributes, or checks them if they are given. Returns the inputs in one list, literals with their types.
std::vector<Input> BindInputs(const Signature& signature, std::span<const InputList> args, Attrs& attrs);

// Whether the attribute follows from the op's meaning, as a dataset's output_types or the results of an If do.
bool IsDeducible(const OpDef& op, const AttrDef& attr);

// Sets those that `attrs` lacks, and checks that the functions which it names fit. Returns what that tells of the first
// outputs, or of none.
std::vector<ValueSpec> DeduceAttrs(const OpDef& op, std::span<const ValueSpec> inputs, const FunctionLibrary& library,
                                   Attrs& attrs);

}  // namespace headrace
