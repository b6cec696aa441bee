#include "headrace/graph/resources.h"

namespace headrace {
namespace {

// A variable that is restored now and then is worth freezing again; a counter or a recurrent state is not.
constexpr int kMostThaws = 3;

}  // namespace

bool Variable::initialized() const {
  const Lock lock(mutex_);
  return value_.valid();
}

void Variable::CheckInitialized() const {
  if (!value_.valid()) throw FailedPrecondition("the variable ", Quote(name_), " is used before it has a value");
}

Tensor Variable::Read() const {
  const Lock lock(mutex_);
  CheckInitialized();
  return value_;
}

void Variable::Assign(FunctionRef<void(Tensor&)> assign) {
  const Lock lock(mutex_);
  if (frozen_) {
    frozen_ = false;
    ++thaws_;
    epoch_->fetch_add(1);
  }
  assign(value_);
  HEADRACE_CHECK(!value_.valid() || !value_.borrowed());
}

void Variable::Update(FunctionRef<void(Tensor&)> update) {
  Assign([&](Tensor& value) {
    CheckInitialized();
    if (!value.unique()) value = value.Clone();
    update(value);
  });
}

std::optional<Tensor> Variable::Freeze() {
  const Lock lock(mutex_);
  if (!value_.valid() || thaws_ >= kMostThaws) return std::nullopt;
  frozen_ = true;
  return value_;
}

std::shared_ptr<Object> Resources::FindOrMake(std::string_view kind, std::string_view container, std::string_view name,
                                              Make make) {
  const Lock lock(mutex_);
  // TensorFlow's default container goes by both spellings.
  std::shared_ptr<Object>& object =
      objects_[{std::string(kind), std::string(container.empty() ? "localhost" : container), std::string(name)}];
  if (!object) object = make();
  return object;
}

std::shared_ptr<Object> Resources::FindOrMakeVariable(std::string_view container, std::string_view name) {
  return FindOrMake(Variable::kKind, container, name,
                    [&] { return std::make_shared<Variable>(std::string(name), epoch_); });
}

void Resources::Clear() {
  decltype(objects_) released;  // Destructors run after the lock is gone, since they may call back.
  const Lock lock(mutex_);
  released.swap(objects_);
}

}  // namespace headrace
