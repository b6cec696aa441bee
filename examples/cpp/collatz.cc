// Counts the steps of the Collatz sequence with an If inside a While, and saves the graph under each name given.
//
//     collatz [GRAPH.pb] [GRAPH.pbtxt]

#include <headrace/headrace.h>

#include <iostream>

using namespace headrace;

int main(int argc, char** argv) {
  const Scope scope = Scope::NewRootScope();
  const ValueSpec number = {DataType::kInt64, {}};

  const FunctionName halve = scope.DefineFunction(
      "halve", {number}, [](const Scope& s, const OutputList& n) { return InputList{ops::FloorDiv(s, n[0], 2)}; });
  const FunctionName grow = scope.DefineFunction("grow", {number}, [](const Scope& s, const OutputList& n) {
    return InputList{ops::AddV2(s, ops::Mul(s, n[0], 3), 1)};
  });
  const FunctionName goes_on = scope.DefineFunction(
      "goes_on", {number, number},
      [](const Scope& s, const OutputList& state) { return InputList{ops::Greater(s, state[0], 1)}; });
  const FunctionName step =
      scope.DefineFunction("step", {number, number}, [&](const Scope& s, const OutputList& state) {
        const auto is_even = ops::Equal(s, ops::FloorMod(s, state[0], 2), 0);
        return InputList{ops::If(s, is_even, {state[0]}, halve, grow)[0], ops::AddV2(s, state[1], 1)};
      });

  const auto start = ops::Placeholder(scope.WithOpName("start"), DataType::kInt64, ops::Placeholder::Shape({}));
  const auto loop = ops::While(scope, {start, int64_t{0}}, goes_on, step);
  const auto steps = ops::Identity(scope.WithOpName("steps"), loop[1]);

  std::cout << Session(scope).Evaluate(steps, {{start, 27}}).scalar<int64_t>() << "\n";
  for (int i = 1; i < argc; ++i) WriteGraphDef(scope.ToGraphDef(), argv[i]);
}
