#include "headrace/api/scope.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "headrace/api/graph_builder.h"
#include "headrace/api/op_catalog.h"
#include "headrace/ops/registry.h"

namespace headrace {
namespace {

// TensorFlow imports no graph with other names.
std::string_view CheckName(std::string_view name) {
  const auto may_start = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  const auto may_follow = [&](char c) { return may_start(c) || c == '_' || c == '-' || c == '/'; };
  if (name.empty() || !may_start(name.front()) || !std::ranges::all_of(name, may_follow)) {
    throw InvalidArgument(Quote(name), " is no valid name: start with a letter, a digit or '.', and go on with those, ",
                          "'_', '-' and '/'");
  }
  return name;
}

}  // namespace

Scope Scope::NewRootScope() { return Scope(std::make_shared<GraphBuilder>()); }

Scope Scope::NewSubScope(std::string_view name) const {
  Scope scope = *this;
  scope.prefix_ = graph_->TakeScopeName(StrCat(prefix_, CheckName(name))) + "/";
  scope.op_name_.clear();
  return scope;
}

Scope Scope::WithOpName(std::string_view name) const {
  Scope scope = *this;
  scope.op_name_ = CheckName(name);
  return scope;
}

Scope Scope::WithControlDependencies(const std::vector<Operation>& operations) const {
  Scope scope = *this;
  for (const Operation& operation : operations) {
    graph_->CheckOwns(operation);
    if (std::ranges::count(scope.controls_, operation) == 0) scope.controls_.push_back(operation);
  }
  return scope;
}

Scope Scope::WithNoControlDependencies() const {
  Scope scope = *this;
  scope.controls_.clear();
  return scope;
}

Scope Scope::WithDevice(std::string_view device) const {
  Scope scope = *this;
  scope.device_ = device;
  return scope;
}

Operation Scope::Add(std::string_view op, const std::vector<InputList>& args, const Attrs& attrs) const {
  const OpDef& def = *FindOp(GetOp(op).name);
  return graph_->Add({StrCat(prefix_, op_name_.empty() ? op : op_name_), device_, controls_}, def, args, attrs);
}

FunctionName Scope::DefineFunction(std::string_view name, const std::vector<ValueSpec>& params,
                                   FunctionRef<InputList(const Scope&, const OutputList&)> body) const {
  try {
    CheckName(name);
    const Scope inside(std::make_shared<GraphBuilder>(graph_->library()));
    OutputList args;
    for (const ValueSpec& param : params) args.push_back(inside.graph_->AddParameter(param));
    return inside.graph_->Define(name, body(inside, args));
  } catch (const Error& error) {
    throw error.In(StrCat("function ", Quote(name)));
  }
}

GraphDef Scope::ToGraphDef() const { return graph_->ToGraphDef(); }

}  // namespace headrace
