#include "headrace/formats/session_config.h"

#include <algorithm>

#include "headrace/formats/proto/config.pb.h"
#include "headrace/formats/proto_io.h"

namespace headrace {

SessionConfig SessionConfig::Parse(std::string_view bytes) {
  proto::Config config;
  ParseProto(bytes, Encoding::kBinary, "a ConfigProto", config);
  // Nodes run one after another on the caller's thread, which every inter-op count allows.
  return {.threads = std::max(0, config.intra_op_parallelism_threads()),
          .optimize = config.graph_options().optimizer_options().opt_level() != -1};
}

}  // namespace headrace
