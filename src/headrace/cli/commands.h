#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/cli/nd4j_report.h"
#include "headrace/model/score_csv.h"

// Each command takes its arguments as main.cc has parsed them, and throws Error if it fails.
namespace headrace::cli {

// What the commands that read a model share.
struct ModelArguments {
  std::optional<std::vector<std::string>> TagsIfGiven() const {
    return tags.empty() ? std::nullopt : std::optional(tags);
  }

  std::string path;
  std::vector<std::string> tags;
};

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

struct InspectArguments {
  ModelArguments model;
  bool json = false;
  Nd4jFiles nd4j;
};

void Inspect(const InspectArguments& arguments);

struct OpsArguments {
  std::string name;
  std::string format = "text";
};

std::vector<std::string> OpsFormats();
void ShowOps(const OpsArguments& arguments);

// Writes to standard output, and throws if that fails.
void Print(std::string_view text);

}  // namespace headrace::cli
