#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <vector>

#include "headrace/api/scope.h"
#include "headrace/runtime/session_options.h"

namespace headrace {

// A value for a tensor of the graph, usually a placeholder. A literal takes the tensor's type.
struct Feed {
  Feed(Output output, Input value) : output(std::move(output)), value(std::move(value)) {}

  Output output;
  Input value;
};

using FeedList = std::vector<Feed>;

// One pass over a dataset, for one thread at a time. It keeps alive all that it needs, its session's state included.
// An element has an owned tensor for each component.
class HEADRACE_API DatasetRange {
 public:
  using Element = std::vector<Tensor>;

  class Iterator {
   public:
    using value_type = Element;
    using difference_type = std::ptrdiff_t;

    const Element& operator*() const { return range_->current_; }
    Iterator& operator++() {
      done_ = !range_->Next(range_->current_);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return done_; }

   private:
    friend class DatasetRange;
    explicit Iterator(DatasetRange& range) : range_(&range) {}

    DatasetRange* range_;
    bool done_ = false;
  };

  DatasetRange(DatasetRange&&) noexcept;
  DatasetRange& operator=(DatasetRange&&) noexcept;
  ~DatasetRange();

  // Replaces `element` by the next one. False at the end. After an error, most datasets go on past what caused it.
  bool Next(Element& element);

  // A loop goes on from where the last one stopped.
  Iterator begin() { return ++Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend class Session;
  struct State;
  explicit DatasetRange(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
  Element current_;
};

// Runs the graph of a scope, and holds its variables and tables. Nodes may be added between runs. Many threads may run
// at once, but not while one adds to the graph. Copies are the same session.
//
// The graph is the caller's own program, so its ops may touch any file that the process may.
class HEADRACE_API Session {
 public:
  explicit Session(const Scope& scope, SessionOptions options = {});

  // Returns the fetched tensors, which are owned. The `targets` are run for their effects.
  std::vector<Tensor> Run(const FeedList& feeds, const OutputList& fetches,
                          const std::vector<Operation>& targets = {}) const;
  std::vector<Tensor> Run(const OutputList& fetches) const { return Run({}, fetches); }
  Tensor Evaluate(const Output& fetch, const FeedList& feeds = {}) const { return Run(feeds, {fetch}).front(); }

  // for (const std::vector<Tensor>& element : session.Iterate(dataset)) { ... }
  DatasetRange Iterate(const Output& dataset, const FeedList& feeds = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace headrace
