#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/graph/attr_value.h"

namespace headrace {

// One loop of a `_Scan`, an op whose loops all take a number of steps that is known when it starts.
//
// The body takes the step's number, and then the arguments: the states, the shared values, and one row of each
// sequence. It gives the next states, and then one row of each collected output. The op's inputs are its limits, the
// least of which is the number of steps, and then each stage's arguments. Its outputs are that number, and then each
// stage's last states and collected outputs.
struct ScanStage {
  // A sequence that is no input: each of its rows follows from the same row of an output of the stage before.
  struct Pipe {
    int argument;
    int collected;
    FunctionName function;  // From any run of that output's rows to the sequence's.
  };

  // A stage is kept in the attributes of its body's name, along with its ResultShapes.
  static ScanStage From(const FunctionName& stage);
  FunctionName ToName() const;

  int num_inputs() const { return arguments - (pipe ? 1 : 0); }
  int num_outputs() const { return states + static_cast<int>(keeps_last.size()); }

  FunctionName body;
  int states = 0;
  int first_sequence = 0;
  int arguments = 0;
  // By collected output: whether it has only the last step's row.
  std::vector<int64_t> keeps_last = {};
  // By argument: whether the body sees the batch as its first axis. It is empty unless each row of every result follows
  // from the same row of those arguments alone.
  std::vector<int64_t> has_rows = {};
  std::optional<Pipe> pipe = {};
};

}  // namespace headrace
