#include "headrace/compile/counted_loop.h"

#include <algorithm>

#include "headrace/compile/graph_copy.h"
#include "headrace/compile/hoisting.h"
#include "headrace/compile/row_analysis.h"
#include "headrace/ops/control/result_shapes.h"
#include "headrace/ops/control/scan_stage.h"

namespace headrace {
namespace {

bool IsScalarConstant(const Value* value, double number) {
  return value->shape.rank() == 0 && Rewriter::KnownScalar(value) == number;
}

bool HasEffects(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node* node) { return node->op == nullptr || node->op->has_effects(); });
}

// What is known of an integer scalar.
Dim NumberIn(const Value* value) {
  if (const std::optional<Ints> ints = Rewriter::KnownInts(value); ints && ints->size() == 1) return ints->front();
  return value->dims && value->dims->size() == 1 ? value->dims->front() : Dim();
}

bool SameNumber(const Value* a, const Value* b) { return a == b || NumberIn(a).Is(NumberIn(b)); }

// Whether the indices are 0, 1, 2 and so on, up to `size`.
bool CountsUpTo(const Value* indices, const Value* size) {
  if (const Node* range = Rewriter::Producer(indices, "Range")) {
    return IsScalarConstant(range->input(0), 0) && SameNumber(range->input(1), size) &&
           IsScalarConstant(range->input(2), 1);
  }
  const std::optional<Ints> ints = Rewriter::KnownInts(indices);
  int64_t next = 0;
  return ints && NumberIn(size).Is(std::ssize(*ints)) &&
         std::ranges::all_of(*ints, [&](int64_t i) { return i == next++; });
}

class ScanBuilder {
 public:
  ScanBuilder(Rewriter& rw, Loop& loop) : rw_(rw), node_(loop.node), loop_(loop), is_state_(loop.varies) {}

  // Changes nothing.
  bool Matches() {
    if (!node_.condition.empty() || HasEffects(loop_.condition)) return false;
    for (int i = 0; i < node_.num_inputs(); ++i) is_counter_.push_back(IsCounter(i));
    return FindLimits(loop_.condition.results[0]) && !limits_.empty();
  }

  void Build(Specializer& specializer) {
    body_.graph = std::move(loop_.body);
    for (int i = 0; i < node_.num_inputs(); ++i) {
      is_state_[i] = is_state_[i] && !is_counter_[i];
      body_.sources.push_back({node_.input(i), loop_.varies[i] ? Source::kVarying : Source::kShared});
    }
    MergeCounters();
    FindSequences();
    body_.graph = specializer.WithLoopShapes(body_.graph, is_state_);
    FindCarrier();
    FindCollected();
    Hoist(rw_, body_, steps_.known() && steps_.value() > 0);
    rw_.NameAfter(node_);
    Finish();
  }

 private:
  using Source = ScanBody::Source;

  // A list or an array that each step writes one element of.
  struct Collected {
    int variable;
    Value* row;
    Value* array;  // Its handle, outside the loop. Null for a list.
    bool keeps_last;
  };

  bool IsCounter(int i) const {
    const Node* add = Rewriter::Producer(loop_.body.results[i], "AddV2");
    if (add == nullptr) add = Rewriter::Producer(loop_.body.results[i], "Add");
    if (add == nullptr || node_.input(i)->dtype != DataType::kInt32 || !IsScalarConstant(node_.input(i), 0))
      return false;
    const int own = add->input(0) == loop_.body.feeds[i] ? 0 : 1;
    return add->input(own) == loop_.body.feeds[i] && IsScalarConstant(add->input(1 - own), 1);
  }

  // Reads the condition as `counter < limit`, or several of those together.
  bool FindLimits(Value* condition) {
    const std::vector<Value*>& feeds = loop_.condition.feeds;
    const auto position = [&](const Value* value) {
      return static_cast<size_t>(std::ranges::find(feeds, value) - feeds.begin());
    };
    std::vector<Value*> terms = {condition};
    for (size_t next = 0; next < terms.size(); ++next) {
      if (const Node* both = Rewriter::Producer(terms[next], "LogicalAnd"); both != nullptr && next < feeds.size()) {
        terms.insert(terms.end(), both->inputs.begin(), both->inputs.end());
        continue;
      }
      const Node* less = Rewriter::Producer(terms[next], "Less");
      if (less == nullptr || position(less->input(0)) == feeds.size() || !is_counter_[position(less->input(0))])
        return false;
      const Value* limit = less->input(1);
      const bool is_shared = position(limit) < feeds.size() && !loop_.varies[position(limit)];
      if (limit->shape.rank() != 0 || (!limit->is_constant() && !is_shared)) return false;
      AddLimit(is_shared ? node_.input(static_cast<int>(position(limit))) : rw_.Constant(limit->constant));
    }
    if (limits_.size() == 1) steps_ = NumberIn(limits_[0]);
    return true;
  }

  // Of limits that can be compared, only the least is kept.
  void AddLimit(Value* limit) {
    for (Value*& other : limits_) {
      const bool comparable = NumberIn(limit).known() && NumberIn(other).known();
      if (comparable && NumberIn(limit).value() < NumberIn(other).value()) other = limit;
      if (comparable || SameNumber(limit, other)) return;
    }
    limits_.push_back(limit);
  }

  // All counters have the same value, which becomes the feed after the loop's own.
  void MergeCounters() {
    Value* step = body_.AddFeed({nullptr, Source::kVarying}, DataType::kInt32, PartialShape::Scalar());
    for (int i = 0; i < node_.num_inputs(); ++i) {
      if (is_counter_[i]) Graph::Redirect(body_.graph.feeds[i], step);
    }
    body_.graph.Prune();
  }

  Value* step() const { return body_.graph.feeds[node_.num_inputs()]; }

  // The tensor outside the loop that a value of the body always is, or null.
  Value* Shared(const Value* value) const {
    const Source source = body_.SourceOf(value);
    return source.kind == Source::kShared ? source.outer : nullptr;
  }

  // The array outside the loop that a handle is, if one node of the body is all that the loop does with it.
  Value* PrivateArray(const Value* handle) const {
    Value* array = Shared(handle);
    const bool is_private = array != nullptr && handle->uses == 2 && std::ranges::count(node_.inputs, array) == 1;
    return is_private && Rewriter::Producer(array, "TensorArrayV3") != nullptr ? array : nullptr;
  }

  // The tensor whose row the node reads, if it reads a list or an array that was made from one.
  Value* TensorReadBy(const Node& read) const {
    if (read.Is("TensorListGetItem")) {
      const Value* list = Shared(read.input(0));
      const Node* source = list != nullptr ? Rewriter::Producer(list, "TensorListFromTensor") : nullptr;
      return source != nullptr ? source->input(0) : nullptr;
    }
    const Value* array = read.Is("TensorArrayReadV3") ? PrivateArray(read.input(0)) : nullptr;
    const Value* flow = array != nullptr ? Shared(read.input(2)) : nullptr;
    const Node* fill = flow != nullptr ? Rewriter::Producer(flow, "TensorArrayScatterV3") : nullptr;
    if (fill == nullptr || fill->input(0) != array || array->uses != 2) return nullptr;
    return CountsUpTo(fill->input(1), array->producer->input(0)) ? fill->input(2) : nullptr;
  }

  void FindSequences() {
    for (Node* read : body_.graph.nodes) {
      if (read->removed || read->num_inputs() < 2 || read->input(1) != step() || !read->condition.empty()) continue;
      Value* tensor = TensorReadBy(*read);
      if (tensor == nullptr || tensor->shape.rank() < 1 || tensor->dtype != read->output()->dtype) continue;
      Graph::Redirect(read->output(), body_.AddFeed({tensor, Source::kSequence}, tensor->dtype, tensor->shape.From(1)));
      Graph::Remove(*read);
    }
    body_.graph.Prune();
  }

  // The feed whose source tells the batch size. It is passed even if the body does not use it.
  void FindCarrier() {
    for (const Source::Kind kind : {Source::kVarying, Source::kSequence, Source::kShared}) {
      for (size_t i = 0; i < body_.sources.size() && !carrier_; ++i) {
        const Source& source = body_.sources[i];
        if (source.kind == kind && source.outer != nullptr && ResultShapes::BatchAxis(source.outer->shape) >= 0)
          carrier_ = i;
      }
    }
  }

  // Whether the rows of all steps surely have one shape, which is known before the first.
  bool CanCollect(const Value* row) const {
    const auto is_settled = [&](Dim dim) { return dim.known() || (dim.is_batch() && carrier_); };
    return !HoldsPointers(row->dtype) && row->shape.has_rank() && row->shape.rank() < kMaxRank &&
           std::ranges::all_of(row->shape, is_settled);
  }

  std::optional<Collected> CollectedList(int i, const Node& write) const {
    const Node* reserve = Rewriter::Producer(node_.input(i), "TensorListReserve");
    Value* row = write.input(2);
    if (reserve == nullptr || write.input(0) != body_.graph.feeds[i] ||
        reserve->attrs.Type("element_dtype") != row->dtype)
      return {};
    if (write.input(1) == step() && limits_.size() == 1 && SameNumber(limits_[0], reserve->input(1))) {
      return Collected{i, row, nullptr, false};
    }
    // After no steps the one element is unset, which makes a difference only if it can be read as zeros.
    const Value* shape = reserve->input(0);
    const std::optional<Ints> sizes = Rewriter::KnownInts(shape);
    const bool is_set = (steps_.known() && steps_.value() > 0) || (sizes && std::ranges::count(*sizes, -1) > 0);
    if (!is_set || !IsScalarConstant(write.input(1), 0) || !NumberIn(reserve->input(1)).Is(1)) return {};
    return Collected{i, row, nullptr, true};
  }

  std::optional<Collected> CollectedArray(int i, const Node& write) const {
    Value* array = PrivateArray(write.input(0));
    if (array == nullptr || write.input(1) != step() || write.input(3) != body_.graph.feeds[i]) return {};
    return Collected{i, write.input(2), array, false};
  }

  void FindCollected() {
    std::vector<Value*> results;
    for (int i = 0; i < node_.num_inputs(); ++i) {
      if (!is_state_[i]) continue;
      Value* result = body_.graph.results[i];
      std::optional<Collected> collected;
      if (result->uses == 1 && body_.graph.feeds[i]->uses == 1) {
        if (const Node* write = Rewriter::Producer(result, "TensorListSetItem")) collected = CollectedList(i, *write);
        if (const Node* write = Rewriter::Producer(result, "TensorArrayWriteV3")) collected = CollectedArray(i, *write);
      }
      if (!collected || !CanCollect(collected->row)) {
        results.push_back(result);
        continue;
      }
      is_state_[i] = false;
      result->producer->pinned = false;
      if (collected->array != nullptr || node_.output(i)->uses > 0) collected_.push_back(*collected);
    }
    for (const Collected& collected : collected_) results.push_back(collected.row);
    SetResults(body_.graph, std::move(results));
  }

  // Adds the feeds of one kind that the body needs to `feeds`, and their sources to `inputs`. Returns how many
  // arguments there then are.
  int PassFeeds(Source::Kind kind, std::vector<Value*>& feeds, std::vector<Value*>& inputs) const {
    for (size_t i = 0; i < body_.sources.size(); ++i) {
      Value* feed = body_.graph.feeds[i];
      const bool is_needed =
          kind == Source::kVarying ? i < is_state_.size() && is_state_[i] : feed->uses > 0 || carrier_ == i;
      if (body_.sources[i].kind != kind || !is_needed) continue;
      feeds.push_back(feed);
      inputs.push_back(body_.sources[i].outer);
    }
    return static_cast<int>(inputs.size() - limits_.size());
  }

  // See ScanStage::has_rows.
  std::vector<int64_t> FeedsWithRows() const {
    const Graph& graph = body_.graph;
    if (HasEffects(graph) || AnalyseRows(graph).kind != RowUse::Kind::kIndependent) return {};
    std::vector<int64_t> has_rows;
    for (const Value* feed : std::span(graph.feeds).subspan(1)) {
      const bool rows = ResultShapes::BatchAxis(feed->shape) == 0;
      // Any other size that is not known could be the batch's.
      if (feed->dims || !feed->shape.From(rows ? 1 : 0).known()) return {};
      has_rows.push_back(rows ? 1 : 0);
    }
    return has_rows;
  }

  std::vector<Value*> AddScan() {
    Graph& graph = body_.graph;
    std::vector<Value*> feeds = {step()};
    std::vector<Value*> inputs = limits_;
    ScanStage stage;
    stage.states = PassFeeds(Source::kVarying, feeds, inputs);
    stage.first_sequence = PassFeeds(Source::kShared, feeds, inputs);
    stage.arguments = PassFeeds(Source::kSequence, feeds, inputs);
    graph.feeds = std::move(feeds);
    stage.has_rows = FeedsWithRows();
    for (const Collected& collected : collected_) stage.keeps_last.push_back(collected.keeps_last ? 1 : 0);
    std::vector<PartialShape> shapes;
    std::vector<DataType> types;
    for (int i = 0; i < stage.num_outputs(); ++i) {
      shapes.push_back((i < stage.states ? graph.feeds[1 + i] : graph.results[i])->shape);
      types.push_back(graph.results[i]->dtype);
    }
    const bool has_effects = HasEffects(graph);
    stage.body = Specializer::Carry(node_.attrs.Function("body").name, std::move(graph));
    ResultShapes::Record(shapes, inputs, stage.body.attrs);
    Attrs attrs = {
        {"N", std::ssize(limits_)}, {"Tout", std::move(types)}, {"stages", AttrList{.functions = {stage.ToName()}}}};
    return rw_.AddNode(has_effects ? "_Scan" : "_StatelessScan", std::move(inputs), std::move(attrs), nullptr);
  }

  void Finish() {
    const std::vector<Value*> outputs = AddScan();
    Value* steps =
        steps_.known() ? rw_.Scalar(DataType::kInt32, std::max(0.0, static_cast<double>(steps_.value()))) : outputs[0];
    std::vector<Value*> values = node_.inputs;
    size_t next = 1;
    for (int i = 0; i < node_.num_inputs(); ++i) {
      if (is_counter_[i]) values[i] = steps;
      if (is_state_[i]) values[i] = outputs[next++];
    }
    for (const Collected& collected : collected_) {
      Value*& value = values[collected.variable];
      Value* rows = outputs[next++];
      if (collected.array == nullptr) {
        value = rw_.Add("TensorListFromTensor", {rows, value->producer->input(0)});
      } else {
        Value* indices = rw_.Add("Range", {rw_.Scalar(DataType::kInt32, 0), steps, rw_.Scalar(DataType::kInt32, 1)});
        value = rw_.Add("TensorArrayScatterV3", {collected.array, indices, rows, value});
      }
    }
    node_.pinned = false;  // What has effects is pinned by itself.
    rw_.Forward(std::move(values));
  }

  Rewriter& rw_;
  Node& node_;
  Loop& loop_;
  std::vector<bool> is_state_;
  std::vector<bool> is_counter_;
  std::vector<Value*> limits_;
  Dim steps_;
  ScanBody body_;
  std::optional<size_t> carrier_;
  std::vector<Collected> collected_;
};

}  // namespace

bool ReplaceCountedLoop(Rewriter& rw, Specializer& specializer, Loop& loop) {
  ScanBuilder builder(rw, loop);
  if (!builder.Matches()) return false;
  builder.Build(specializer);
  return true;
}

}  // namespace headrace
