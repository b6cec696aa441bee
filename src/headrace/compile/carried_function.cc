#include "headrace/compile/carried_function.h"

namespace headrace {
namespace {

constexpr std::string_view kAttribute = "_definition";

}  // namespace

const CarriedFunction* CarriedFunction::In(const FunctionName& function) {
  const AttrValue* value = function.attrs.Find(kAttribute);
  return value == nullptr ? nullptr : &value->AsTensor().object<CarriedFunction>();
}

FunctionName CarriedFunction::Name(std::shared_ptr<CarriedFunction> function) {
  FunctionName name{function->def.name};
  name.attrs.Set(kAttribute, Tensor::OfObject(DataType::kVariant, std::move(function)));
  return name;
}

}  // namespace headrace
