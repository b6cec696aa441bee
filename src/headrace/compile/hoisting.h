#pragma once

#include <vector>

#include "headrace/graph/ir.h"
#include "headrace/graph/rewriter.h"

namespace headrace {

// The body of a counted loop, and where its feeds come from.
struct ScanBody {
  struct Source {
    enum Kind {
      kVarying,
      kShared,    // Every step has `outer`.
      kSequence,  // Each step has one row of `outer`.
    };

    Value* outer = nullptr;
    Kind kind = kVarying;
  };

  Value* AddFeed(Source source, DataType dtype, const PartialShape& shape);
  // Whatever is not a feed is varying.
  Source SourceOf(const Value* value) const;

  Graph graph;
  std::vector<Source> sources;  // By feed.
};

// Moves work from the body to before the loop, where `rw` adds it. The products of a sequence's rows with constant
// weights become one product. What no step changes is computed once, if there surely is a step.
void Hoist(Rewriter& rw, ScanBody& body, bool has_steps);

}  // namespace headrace
