#pragma once

#include <map>
#include <string>
#include <vector>

#include "headrace/formats/model_file.h"
#include "headrace/model/table/row_model.h"

namespace headrace {

// What a model is made of. Making it runs nothing, so it works on a model that needs ops we lack.
struct ModelReport {
  struct Entry {
    ModelSignature signature;
    // By input: the features of those that are serialized tf.Example.
    std::map<std::string, std::vector<Field>> features = {};
    std::vector<std::string> unsupported = {};
    std::string fault = {};  // Why it cannot run, if for another reason.
  };

  explicit ModelReport(ModelFile file);

  bool is_saved_model;
  std::vector<std::string> tags;
  std::string tensorflow_version;
  int64_t num_nodes = 0;  // Those of functions included.
  int64_t num_functions = 0;
  int64_t graph_bytes = 0;
  int64_t checkpoint_bytes = 0;
  int64_t asset_bytes = 0;
  std::map<std::string, Entry> signatures;
  // How many nodes of each op the signatures need, at most, and what loading the model adds to those.
  std::map<std::string, int> ops;
  std::vector<std::string> unsupported;
};

}  // namespace headrace
