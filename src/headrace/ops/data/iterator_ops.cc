#include <map>

#include "headrace/base/mutex.h"
#include "headrace/graph/resources.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/containers/optional.h"
#include "headrace/ops/data/dataset_op.h"

namespace headrace {
namespace {

// A place for a pass over a dataset, which goes on from one run to the next.
class IteratorResource final : public Object {
 public:
  static constexpr std::string_view kKind = "an iterator";

  explicit IteratorResource(ElementSpec spec) : spec_(std::move(spec)) {}
  std::string_view kind() const override { return kKind; }
  const ElementSpec& spec() const { return spec_; }

  // The pass opens its files later, so it may go on reading those that the caller has named in this run.
  void Start(const RunState& state, const Dataset& dataset) {
    spec_.Check(dataset.spec());
    Pass pass{dataset.Iterate(state), {}};
    for (const Tensor* feed : state.granting_feeds) {
      if (feed->dtype() == DataType::kString) pass.grants.push_back(*feed);
    }
    Replace(state, std::move(pass));
  }

  // Starts a pass over what `make` gives, unless one has been started.
  void StartOnce(const RunState& state, FunctionRef<DatasetPtr()> make) {
    if (was_started_.load()) return;
    const Lock lock(starting_);
    if (was_started_.load()) return;
    Start(state, *make());
    was_started_.store(true);
  }

  void Stop(const RunState& state) { Replace(state, {}); }

  bool Next(const RunState& state, Element& element) {
    CheckNotEntered(state);
    const Lock lock(mutex_);
    if (!pass_.iterator) throw FailedPrecondition("the iterator is used before its initializer has run");
    absl::InlinedVector<const Tensor*, 8> grants(state.granting_feeds.begin(), state.granting_feeds.end());
    for (const Tensor& grant : pass_.grants) grants.push_back(&grant);
    grants.push_back(&entered_);
    RunState inner = state;
    inner.granting_feeds = grants;
    try {
      return pass_.iterator->Next(inner, element);
    } catch (const Error& error) {
      // Callers take that code for the end of the data.
      if (error.code() == Code::kOutOfRange) throw Internal(error.message());
      throw;
    }
  }

 private:
  struct Pass {
    IteratorPtr iterator;
    Element grants;
  };

  void CheckNotEntered(const RunState& state) const {
    if (std::ranges::count(state.granting_feeds, &entered_) == 0) return;
    throw FailedPrecondition("the iterator is used by a function of the dataset that it iterates over");
  }

  void Replace(const RunState& state, Pass pass) {
    CheckNotEntered(state);
    const Lock lock(mutex_);
    std::swap(pass_, pass);
  }

  ElementSpec spec_;
  // Goes with the grants to every function that the pass calls, on whatever thread, so that one which comes back here
  // fails instead of waiting for itself.
  const Tensor entered_;
  Mutex mutex_;
  Pass pass_;
  Mutex starting_;
  std::atomic<bool> was_started_ = false;
};

IteratorResource& IteratorIn(const RunContext& run, int input = 0) {
  return run.Input(input).object<IteratorResource>();
}

Kernel MakeNamedIterator(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const std::string& shared_name = attrs.String("shared_name");
  const ElementSpec spec = DeclaredSpec(attrs);
  const Tensor handle = Tensor::OfObject(
      DataType::kResource, setup.resources().FindOrMake(IteratorResource::kKind, attrs.String("container"),
                                                        shared_name.empty() ? setup.name() : shared_name,
                                                        [&] { return std::make_shared<IteratorResource>(spec); }));
  spec.Check(handle.object<IteratorResource>().spec());
  return [handle](RunContext& run) { run.SetOutput(0, handle); };
}

Kernel MakeAnonymousIterator(const KernelSetup& setup) {
  return [spec = DeclaredSpec(setup.attrs())](RunContext& run) {
    SetNewResource(run, std::make_shared<IteratorResource>(spec));
  };
}

// The handle is then a constant, which shows that no variable is behind it.
void LowerOneShotIterator(Rewriter& rw, const Node& node) {
  Attrs attrs = node.attrs;
  attrs.Erase("dataset_factory");
  Value* iterator = rw.Add("IteratorV2", {}, attrs);
  rw.AddNode("_StartIteratorOnce", {iterator}, {{"dataset_factory", node.attrs.Get("dataset_factory")}}, {});
  rw.Forward({iterator});
}

Element StartOnce(const DatasetNode& node) {
  node.Input(0).object<IteratorResource>().StartOnce(
      node.state(), [&] { return node.Bind("dataset_factory", 0, {}).MakeDataset(node.state(), {}); });
  return {};
}

void RunMakeIterator(RunContext& run) { IteratorIn(run, 1).Start(run.state(), *DatasetIn(run.Input(0))); }

void RunDeleteIterator(RunContext& run) { IteratorIn(run).Stop(run.state()); }

Element GetNext(const DatasetNode& node) {
  Element element;
  if (!node.Input(0).object<IteratorResource>().Next(node.state(), element)) throw OutOfRange("End of sequence");
  return element;
}

Kernel MakeGetNextAsOptional(const KernelSetup& setup) {
  return [spec = DeclaredSpec(setup.attrs())](RunContext& run) {
    Optional::Components next = Element();
    if (IteratorIn(run).Next(run.state(), *next)) {
      spec.Check(*next);
    } else {
      next.reset();
    }
    run.SetOutput(0, Optional::Wrap(std::move(next)));
  };
}

// The strings by which a caller says, in a later run, which of a session's iterators to use.
class IteratorNames final : public Object {
 public:
  static constexpr std::string_view kKind = "the names of iterators";
  std::string_view kind() const override { return kKind; }

  static std::shared_ptr<IteratorNames> Of(const KernelSetup& setup) {
    return std::static_pointer_cast<IteratorNames>(
        setup.resources().FindOrMake(kKind, "", "", [] { return std::make_shared<IteratorNames>(); }));
  }

  std::string NameOf(IteratorResource& iterator) {
    const Lock lock(mutex_);
    const auto [entry, is_new] = numbers_.emplace(&iterator, numbers_.size());
    std::string name = StrCat("iterator ", entry->second);
    if (is_new) iterators_.emplace(name, iterator.shared_from_this());
    return name;
  }

  std::shared_ptr<Object> Find(std::string_view name) {
    const Lock lock(mutex_);
    const auto found = iterators_.find(name);
    if (found == iterators_.end())
      throw InvalidArgument(Quote(name), " is not the handle of an iterator of this session");
    return found->second;
  }

 private:
  Mutex mutex_;
  std::map<const Object*, size_t> numbers_;
  std::map<std::string, std::shared_ptr<Object>, std::less<>> iterators_;
};

Kernel MakeToStringHandle(const KernelSetup& setup) {
  return [names = IteratorNames::Of(setup)](RunContext& run) {
    run.SetOutput(0, Tensor::Scalar<std::string_view>(names->NameOf(IteratorIn(run))));
  };
}

Kernel MakeFromStringHandle(const KernelSetup& setup) {
  return [names = IteratorNames::Of(setup), spec = DeclaredSpec(setup.attrs())](RunContext& run) {
    Tensor handle = Tensor::OfObject(DataType::kResource, names->Find(run.Input(0).scalar<std::string_view>()));
    if (!spec.types.empty()) spec.Check(handle.object<IteratorResource>().spec());
    run.SetOutput(0, std::move(handle));
  };
}

void RunGetDevice(RunContext& run) {
  IteratorIn(run);
  run.SetOutput(0, Tensor::Scalar<std::string_view>("/job:localhost/replica:0/task:0/device:CPU:0"));
}

constexpr OpDef kNamed = {.name = "IteratorV2",
                          .summary = "An iterator of the session, which MakeIterator starts.",
                          .signature = "() -> (handle: resource)",
                          .attrs = "shared_name: string; container: string; " HEADRACE_SPEC_ATTRS,
                          .traits = Trait::kPure | Trait::kPassesTensors,
                          .shape = ScalarShape,
                          .kernel = MakeNamedIterator};

constexpr OpDef kAnonymous = {.name = "AnonymousIterator",
                              .summary = "A new iterator, which MakeIterator starts.",
                              .signature = kNamed.signature,
                              .attrs = HEADRACE_SPEC_ATTRS,
                              .traits = kMakesStatefulDataset,
                              .shape = ScalarShape,
                              .kernel = MakeAnonymousIterator};

constexpr OpDef kGetNext = {.name = "IteratorGetNext",
                            .summary = "An iterator's next element, or OUT_OF_RANGE at its end.",
                            .signature = "(iterator: resource) -> (components: output_types)",
                            .attrs = HEADRACE_SPEC_ATTRS,
                            .traits = kRunsDataset,
                            .shape = ElementShapes,
                            .kernel = Reads<GetNext>};

constexpr OpDef kFromStringHandle = {
    .name = "IteratorFromStringHandle",
    .summary = "The iterator that a string names.",
    .signature = "(string_handle: string) -> (resource_handle: resource)",
    .attrs = "output_types: list(type) >= 0 = []; output_shapes: list(shape) >= 0 = []",
    .traits = Trait::kReadsState | Trait::kPassesTensors,
    .shape = AllAreScalars,
    .kernel = MakeFromStringHandle};

constexpr OpDef kGetDevice = {.name = "IteratorGetDevice",
                              .summary = "The name of the device that an iterator is on.",
                              .signature = "(resource: resource) -> (device: string)",
                              .traits = Trait::kReadsState | Trait::kPassesTensors,
                              .shape = AllAreScalars,
                              .kernel = Plain<RunGetDevice>};

constexpr std::array kOps = {
    kNamed,
    Version(kNamed, "Iterator"),
    kAnonymous,
    Version(kAnonymous, "AnonymousIteratorV2", {}, "() -> (handle: resource, deleter: variant)"),
    Version(kAnonymous, "AnonymousIteratorV3"),
    OpDef{.name = "OneShotIterator",
          .summary = "An iterator that starts by itself, over the dataset that a function makes.",
          .signature = kNamed.signature,
          .attrs = "dataset_factory: func; " HEADRACE_SPEC_ATTRS "; container: string = ''; shared_name: string = ''",
          .shape = ScalarShape,
          .lower = LowerOneShotIterator},
    OpDef{.name = "_StartIteratorOnce",
          .summary = "Starts an iterator, unless it has been, over the dataset that a function makes.",
          .signature = "(iterator: resource) -> ()",
          .attrs = "dataset_factory: func",
          .traits = kRunsDataset,
          .kernel = Reads<StartOnce>},
    OpDef{.name = "MakeIterator",
          .summary = "Starts an iterator at the first element of a dataset.",
          .signature = "(dataset: variant, iterator: resource) -> ()",
          .traits = kRunsDataset,
          .shape = AllAreScalars,
          .kernel = Plain<RunMakeIterator>},
    OpDef{.name = "DeleteIterator",
          .summary = "Ends an iterator's pass.",
          .signature = "(handle: resource, deleter: variant) -> ()",
          .traits = Trait::kWritesState,
          .kernel = Plain<RunDeleteIterator>},
    kGetNext,
    Version(kGetNext, "IteratorGetNextSync"),
    OpDef{.name = "IteratorGetNextAsOptional",
          .summary = "An iterator's next element, or nothing at its end.",
          .signature = "(iterator: resource) -> (optional: variant)",
          .attrs = HEADRACE_SPEC_ATTRS,
          .traits = kRunsDataset,
          .shape = AllAreScalars,
          .kernel = MakeGetNextAsOptional},
    OpDef{.name = "IteratorToStringHandle",
          .summary = "A string that names an iterator.",
          .signature = "(resource_handle: resource) -> (string_handle: string)",
          .traits = Trait::kReadsState | Trait::kPassesTensors,
          .shape = AllAreScalars,
          .kernel = MakeToStringHandle},
    kFromStringHandle,
    Version(kFromStringHandle, "IteratorFromStringHandleV2"),
    kGetDevice,
    Version(kGetDevice, "ExperimentalIteratorGetDevice"),
};

}  // namespace

OpTable IteratorOps() { return kOps; }

}  // namespace headrace
