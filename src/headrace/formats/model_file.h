#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/graph/graph_def.h"

namespace headrace {

// One input or output of a signature. A sparse or composite one is listed part by part, as `name/part`.
struct TensorSpec {
  std::string name;
  std::string tensor;  // In the graph.
  DataType dtype = DataType::kInvalid;
  PartialShape shape = {};
  Tensor default_value = {};  // For an input that may be left out.
};

// Both are sorted by name.
struct ModelSignature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

// What a SavedModel or a frozen graph holds, apart from its checkpoint.
struct ModelFile {
  struct Asset {
    std::string tensor;
    std::string path;
  };
  struct Checkpoint {
    std::string prefix;
    std::string prefix_tensor;
    std::string restore_node;
    // The variables that functions capture but that the restore node is not given: the number of each one's object, by
    // the name of its handle. Keras 3 leaves these when tf.saved_model.save writes it.
    std::map<std::string, int> unrestored = {};
  };

  std::string path;  // Of the file that holds the graph.
  bool is_saved_model = false;
  GraphDef graph = {};
  std::vector<std::string> tags = {};
  std::string tensorflow_version = {};
  std::map<std::string, ModelSignature> signatures = {};
  std::vector<Asset> assets = {};
  std::optional<Checkpoint> checkpoint = {};
  std::string init_node = {};
  std::string serialized_meta_graph = {};  // Only if asked for.
};

// Reads a SavedModel, given as its folder or its saved_model.pb or .pbtxt, or else a GraphDef, binary or text.
// With no tags it takes the meta graph tagged `serve`, or the only one.
ModelFile ReadModelFile(const std::string& path, const std::optional<std::vector<std::string>>& tags,
                        bool keep_meta_graph = false);

}  // namespace headrace
