#include <vector>

#include "headrace/base/mutex.h"
#include "headrace/ops/containers/elements.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

class Stack final : public Object {
 public:
  static constexpr std::string_view kKind = "a stack";

  // A negative capacity is no limit.
  Stack(DataType dtype, int64_t capacity) : dtype_(dtype), capacity_(capacity) {}
  std::string_view kind() const override { return kKind; }

  void Push(const Tensor& element) {
    CheckElementType(dtype_, element.dtype());
    const Lock lock(mutex_);
    CheckOpen();
    if (std::ssize(elements_) == capacity_) throw InvalidArgument("the stack is full: its max_size is ", capacity_);
    elements_.push_back(element);
  }

  Tensor Pop() {
    const Lock lock(mutex_);
    CheckOpen();
    if (elements_.empty()) throw InvalidArgument("the stack is empty, so nothing can be popped");
    Tensor top = std::move(elements_.back());
    elements_.pop_back();
    return top;
  }

  void Close() {
    const Lock lock(mutex_);
    is_closed_ = true;
  }

 private:
  void CheckOpen() const {
    if (is_closed_) throw InvalidArgument("the stack is closed");
  }

  DataType dtype_;
  int64_t capacity_;
  Mutex mutex_;
  std::vector<Tensor> elements_;
  bool is_closed_ = false;
};

Kernel MakeCreate(const KernelSetup& setup) {
  return [dtype = setup.attrs().Type("elem_type")](RunContext& run) {
    const int64_t capacity = run.num_inputs() > 0 ? run.Input(0).scalar<int32_t>() : -1;
    run.SetOutput(0, Tensor::OfObject(DataType::kResource, std::make_shared<Stack>(dtype, capacity)));
  };
}

void PushShape(ShapeContext& c) { c.SetOutput(0, c.Input(1)); }

void RunPush(RunContext& run) {
  run.SetOutput(0, run.TakeInput(1));
  run.Input(0).object<Stack>().Push(run.Output(0));
}

void RunPop(RunContext& run) { run.SetOutput(0, run.Input(0).object<Stack>().Pop()); }

void RunClose(RunContext& run) { run.Input(0).object<Stack>().Close(); }

constexpr OpDef Create(std::string_view name, std::string_view signature) {
  return {name,
          "A new stack of tensors.",
          signature,
          "elem_type: type; stack_name: string = ''",
          Trait::kReadsState | Trait::kPassesTensors,
          ScalarShape,
          MakeCreate};
}

constexpr OpDef Push(std::string_view name, std::string_view signature) {
  return {name,
          "Pushes a tensor onto a stack, and passes it on.",
          signature,
          "T: type; swap_memory: bool = false",
          Trait::kPassesTensors,
          PushShape,
          Plain<RunPush>};
}

constexpr OpDef Pop(std::string_view name, std::string_view signature) {
  return {
      name,         "Takes the top tensor off a stack.", signature, "elem_type: type", Trait::kPassesTensors, nullptr,
      Plain<RunPop>};
}

constexpr OpDef Close(std::string_view name, std::string_view signature) {
  return {.name = name, .summary = "Ends the use of a stack.", .signature = signature, .kernel = Plain<RunClose>};
}

constexpr std::array kOps = {
    Create("Stack", "() -> (handle: Ref(string))"),
    Create("StackV2", "(max_size: int32) -> (handle: resource)"),
    Push("StackPush", "(handle: Ref(string), elem: T) -> (output: T)"),
    Push("StackPushV2", "(handle: resource, elem: T) -> (output: T)"),
    Pop("StackPop", "(handle: Ref(string)) -> (elem: elem_type)"),
    Pop("StackPopV2", "(handle: resource) -> (elem: elem_type)"),
    Close("StackClose", "(handle: Ref(string)) -> ()"),
    Close("StackCloseV2", "(handle: resource) -> ()"),
};

}  // namespace

OpTable TensorStackOps() { return kOps; }

}  // namespace headrace
