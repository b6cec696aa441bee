#pragma once

#include <string>

#include "headrace/model/model_report.h"

namespace headrace::cli {

// The files of an ND4J release that say what SameDiff imports, as text or binary messages.
struct Nd4jFiles {
  std::string ops;    // nd4j-op-def.pbtxt
  std::string rules;  // tensorflow-mapping-ruleset.pbtxt
};

// Which of the model's ops SameDiff can import, and as what.
std::string Nd4jReport(const ModelReport& model, const Nd4jFiles& files, bool as_json);

}  // namespace headrace::cli
