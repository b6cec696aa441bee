#include "headrace/compile/survey.h"

#include <algorithm>
#include <deque>

#include "headrace/compile/import.h"

namespace headrace {
namespace {

std::string Advice(std::string_view op) {
  if (op == "PyFunc" || op == "PyFuncStateless" || op == "EagerPyFunc") {
    return "; it calls Python code that is not in the model, so export again with TensorFlow ops in place of "
           "tf.py_function or tf.numpy_function";
  }
  if (op == "XlaCallModule") {
    return "; it holds a compiled JAX program, so export again from Keras with the TensorFlow backend, or from jax2tf "
           "with native_serialization=False";
  }
  return "";
}

}  // namespace

void Survey::CheckRunnable() const {
  if (!missing.empty()) {
    std::vector<std::string> lines;
    for (const auto& [op, node] : missing) lines.push_back(StrCat(op, " (node ", Quote(node), Advice(op), ")"));
    throw NotFound("this run needs ", missing.size() == 1 ? "an op" : "ops",
                   " that headrace does not have: ", StrJoin(lines));
  }
  if (fault) throw Error(*fault);
}

Survey SurveyGraph(const Environment& environment, const Graph& graph) {
  Environment unwatched = environment;
  unwatched.watcher = nullptr;
  Survey survey;
  std::deque<Graph> bodies;
  std::map<std::string, std::vector<Attrs>> seen;
  const auto visit = [&](const Node& node, bool in_function) {
    ++survey.ops[node.origin.op];
    if (node.fault && !survey.fault) survey.fault = node.fault->In(ToString(node.origin));
    if (node.op == nullptr && !node.fault) survey.missing.emplace(node.origin.op, node.origin.name);
    if (node.Has(Trait::kWritesState)) {
      if (!survey.writer) survey.writer = node.origin;
      survey.functions_write |= in_function;
    }
    for (const FunctionName* function : FunctionsIn(node.attrs)) {
      std::vector<Attrs>& instances = seen[function->name];
      if (std::ranges::find(instances, function->attrs) != instances.end()) continue;
      instances.push_back(function->attrs);
      try {
        bodies.push_back(ImportFunction(unwatched, node.origin.name, *function));
      } catch (const Error& error) {
        if (!survey.fault) survey.fault = error.In(ToString(node.origin));
      }
    }
  };
  for (const Node* node : graph.nodes) visit(*node, false);
  for (; !bodies.empty(); bodies.pop_front()) {
    for (const Node* node : bodies.front().nodes) visit(*node, true);
  }
  return survey;
}

}  // namespace headrace
