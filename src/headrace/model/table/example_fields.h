#pragma once

#include <vector>

#include "headrace/model/table/row_model.h"

namespace headrace {

// If the model parses `input` as serialized tf.Example, the features that the signature's outputs need, each feeding
// the parse node's outputs directly. Otherwise nothing.
std::vector<Field> ExampleFields(const Environment& environment, const ModelSignature& signature,
                                 const TensorSpec& input);

}  // namespace headrace
