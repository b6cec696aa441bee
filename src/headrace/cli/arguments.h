#pragma once

#include <string>
#include <vector>

#include "headrace/cli/commands.h"
#include "headrace/model/score_csv.h"

namespace headrace::cli {

// What the commands that run a model share.
struct SessionArguments {
  ModelArguments model;
  std::string signature;
  std::vector<std::string> inputs;  // Each is NAME=VALUE.
  std::vector<std::string> outputs;
  int threads = 0;
  std::vector<std::string> readable;
  std::vector<std::string> writable;
};

Model Load(const SessionArguments& arguments);
NamedTensors GivenInputs(const Model& model, const SessionArguments& arguments);

// What stands before and after the first `=`. If there is none, the error shows `usage`.
std::pair<std::string, std::string> SplitAssignment(const std::string& text, std::string_view usage);

struct RunArguments {
  SessionArguments session;
  ScoreOptions score;  // What needs no more reading. The rest follows.
  std::vector<std::string> maps;
  std::vector<std::string> fills;
  std::string delimiter;
  std::string decimal_mark;
  std::string on_bad_row = "stop";
  bool no_header = false;
  bool quiet = false;
};

void Run(const RunArguments& arguments);

struct BenchArguments {
  SessionArguments session;
  int64_t batch_size = 1;
  double seconds = 2;
  bool profile = false;
  std::string trace;
};

void Bench(const BenchArguments& arguments);

}  // namespace headrace::cli
