#pragma once

#include <map>
#include <string>

#include "headrace/compile/environment.h"
#include "headrace/graph/ir.h"

namespace headrace {

// What a graph needs, through all the functions that it may call.
struct Survey {
  // Throws unless every node can run. Missing ops are listed all at once.
  void CheckRunnable() const;

  std::map<std::string, int> ops;              // How many nodes of each of the user's op types.
  std::map<std::string, std::string> missing;  // The ops that we lack, each with a node that needs it.
  std::optional<Error> fault;                  // The first node that is malformed.
  std::optional<Origin> writer;                // A node that writes state.
  bool functions_write = false;                // Whether one is inside a function that is not inlined.
};

Survey SurveyGraph(const Environment& environment, const Graph& graph);

}  // namespace headrace
