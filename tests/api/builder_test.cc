#include <gtest/gtest.h>
#include <headrace/headrace.h>

#include <set>
#include <sstream>
#include <thread>
#include <unordered_set>

#include "tests/api/expectations.h"

namespace headrace {
namespace {

using enum DataType;

class Builder : public testing::Test {
 protected:
  std::string Value(const Output& output, const FeedList& feeds = {}) const {
    return ToString(Session(scope).Evaluate(output, feeds));
  }

  // Elements are separated by semicolons.
  std::string Elements(const Output& dataset) const {
    std::vector<std::string> elements;
    for (const std::vector<Tensor>& element : Session(scope).Iterate(dataset)) elements.push_back(StrJoin(element));
    return StrJoin(elements, "; ");
  }

  Output Floats(const ShapeLiteral& shape) const {
    return ops::Placeholder(scope, kFloat, ops::Placeholder::Shape(shape));
  }

  const Scope scope = Scope::NewRootScope();
};

TEST_F(Builder, TypedOpsHaveNamedOutputsAndChainedAttributes) {
  const auto diff = ops::SetDiff1D(scope, {1, 2, 3, 4, 5, 6}, {1, 3, 5}, ops::SetDiff1D::OutIdx(kInt64));
  EXPECT_EQ(diff.operation.type(), "ListDiff");
  EXPECT_EQ(diff.operation.attrs(), (Attrs{{"T", kInt32}, {"out_idx", kInt64}}));
  EXPECT_EQ(Value(diff), "int32[3] [2, 4, 6]");
  EXPECT_EQ(Value(diff.idx), "int64[3] [1, 3, 5]");

  const auto product = ops::MatMul(scope, {{1.0F}, {2.0F}}, {{3, 4}}, ops::MatMul::TransposeA(true).TransposeB(true));
  EXPECT_EQ(Value(product), "float[1,1] [[11]]");
}

TEST_F(Builder, ListsGoInAndComeOut) {
  const auto parts = ops::Split(scope, 0, {1, 2, 3, 4}, /*num_split=*/2);
  EXPECT_EQ(Value(ops::ConcatV2(scope, {parts[1], {9}, parts.output[0]}, 0)), "int32[5] [3, 4, 9, 1, 2]");
  EXPECT_EQ(Value(ops::AddN(scope, parts)), "int32[2] [4, 6]");
  ExpectError([&] { parts[2]; }, "has 2 outputs");
  ExpectError([&] { parts.operation.output("output"); }, "is a list of 2");
  ExpectError([&] { parts.operation.output("y"); }, "no output named 'y'");
}

TEST_F(Builder, LiteralsTakeTheTypeThatTheirPlaceAsksFor) {
  const auto half = ops::Const(scope, {1, 2}, kHalf);
  EXPECT_EQ(Value(ops::Mul(scope, 2, half)), "half[2] [2, 4]");
  EXPECT_EQ(Value(ops::AddV2(scope, 1, 0.5F)), "float[] 1.5");
  EXPECT_EQ(Value(ops::Sqrt(scope, 4)), "float[] 2");
  EXPECT_EQ(Value(ops::Reshape(scope, {7}, {})), "int32[] 7");
  EXPECT_EQ(Value(ops::Const(scope, {{1, 2.5}, {3, 4}})), "double[2,2] [[1, 2.5], [3, 4]]");
  EXPECT_EQ(Value(ops::Const(scope, std::vector<std::string>{"a", "bc"})), "string[2] ['a', 'bc']");
  EXPECT_EQ(Value(ops::Const(scope, std::vector<bool>{true, false})), "bool[2] [true, false]");
  EXPECT_EQ(Value(ops::Const(scope, {-128, 127}, kInt8)), "int8[2] [-128, 127]");
}

TEST_F(Builder, LiteralsThatWouldChangeAreErrors) {
  const auto bytes = ops::Const(scope, 1, kUInt8);
  ExpectError([&] { ops::AddV2(scope, bytes, 256); }, "out of the range of uint8");
  ExpectError([&] { ops::AddV2(scope, bytes, -1); }, "out of the range of uint8");
  ExpectError([&] { ops::AddV2(scope, bytes, 0.5); }, "cannot be read as uint8");
  ExpectError([&] { ops::AddV2(scope, bytes, Tensor::Scalar(1)); }, "expected uint8, but got a Tensor of int32");
  ExpectError([&] { Input({{1, 2}, {3}}); }, "must have one shape");
  ExpectError([&] { Input({1, bytes}); }, "expected a literal or a Tensor");
}

TEST_F(Builder, ShapesFollowThroughShapeArithmetic) {
  const Output x = Floats({-1, 3});
  EXPECT_EQ(ToString(ops::MatMul(scope, x, Floats({3, 5})).product.shape()), "[?,5]");
  EXPECT_EQ(ToString(ops::Reshape(scope, Floats(PartialShape()), ops::Shape(scope, x)).output.shape()), "[?,3]");
  EXPECT_EQ(ToString(ops::Sum(scope, x, 0).output.shape()), "[3]");
}

TEST_F(Builder, ShapesFollowThroughVariablesAndCalls) {
  const auto weights = ops::VarHandleOp(scope, kFloat, {3, 5});
  const FunctionName read = scope.DefineFunction(
      "read", SpecsOf({weights}),
      [](const Scope& body, const OutputList& args) { return ops::ReadVariableOp(body, args[0]); });
  EXPECT_EQ(ToString(ops::StatefulPartitionedCall(scope, {weights}, read)[0].shape()), "[3,5]");
  EXPECT_EQ(ops::ResourceGather(scope, ops::Identity(scope, weights), 0).output.dtype(), kFloat);
  ExpectError([&] { ops::ReadVariableOp(scope, weights, kInt32); }, "said to be int32, but would be float");
}

TEST_F(Builder, ANodeThatDoesNotFitIsRefusedAndLeavesNoTrace) {
  const Output x = Floats({2, 3});
  const Output i = ops::Const(scope, 1);
  const GraphDef before = scope.ToGraphDef();
  ExpectError([&] { ops::MatMul(scope.WithOpName("dense"), x, {{1, 2}}); }, "node 'dense' (MatMul)");
  ExpectError([&] { ops::AddV2(scope, x, i); }, "input 'y': expected float, but got <Const 'Const:0' int32[]>");
  ExpectError([&] { ops::SetDiff1D(scope, {1}, {2}, ops::SetDiff1D::OutIdx(kFloat)); }, "attribute 'out_idx'");
  ExpectError([&] { ops::Assign(scope, x, x); }, "must be a reference");
  ExpectError([&] { ops::Neg(Scope::NewRootScope(), x); }, "belongs to another graph");
  ExpectError([&] { scope.Add("Neg", {x, x}); }, "the op takes (x)");
  ExpectError([&] { scope.Add("MatMul", {x, x}, {{"transpose", false}}); }, "no attribute 'transpose'");
  ExpectError([&] { scope.Add("listdiff", {}); }, "there is ListDiff", Code::kNotFound);
  ExpectError([&] { ops::Neg(scope, Output()); }, "default-constructed", Code::kFailedPrecondition);
  ExpectError([&] { scope.WithOpName("a:b"); }, "no valid name");
  EXPECT_EQ(scope.ToGraphDef(), before);
}

TEST_F(Builder, NamesAreScopedAndUnique) {
  const Scope layer = scope.NewSubScope("layer");
  EXPECT_EQ(ops::Neg(layer, 1).y.name(), "layer/Neg:0");
  EXPECT_EQ(ops::Neg(layer.WithOpName("Neg_1"), 1).y.name(), "layer/Neg_1:0");
  EXPECT_EQ(ops::Neg(layer, 1).y.name(), "layer/Neg_2:0");
  const Operation last = ops::Neg(scope.NewSubScope("layer").WithDevice("/cpu:0"), 1);
  EXPECT_EQ(last.name(), "layer_1/Neg");
  EXPECT_EQ(last.inputs().at(0).name(), "layer_1/Neg/Const:0");
  EXPECT_EQ(last.def().device, "/cpu:0");
}

TEST_F(Builder, HandlesCompareHashPrintAndOutliveTheirScope) {
  const auto diff = ops::ListDiff(Scope::NewRootScope(), {1}, {2});
  const Operation source = diff.operation.inputs().at(0).operation();
  EXPECT_EQ(diff.idx, diff.operation.output(1));
  EXPECT_NE(diff.operation, ops::ListDiff(scope, {1}, {2}).operation);
  EXPECT_EQ((std::unordered_set<Output>{diff.out, diff.idx, diff}).size(), 2);
  EXPECT_EQ((std::unordered_set<Operation>{diff, diff.idx.operation(), source}).size(), 2);
  EXPECT_EQ(*(std::set<Operation>{diff, source}).begin(), source);
  std::ostringstream text;
  text << diff.operation << diff.idx << Output();
  EXPECT_EQ(text.str(), "<ListDiff 'ListDiff'><ListDiff 'ListDiff:1' int32[?]><no tensor>");
}

TEST_F(Builder, ASessionKeepsItsVariablesWhileTheGraphGrows) {
  const auto counter = ops::VarHandleOp(scope, kInt64, {});
  const Session session(scope);
  session.Run({}, {}, {ops::AssignVariableOp(scope, counter, int64_t{10})});
  const Scope after = scope.WithControlDependencies({ops::AssignAddVariableOp(scope, counter, int64_t{1})});
  const Output next = ops::ReadVariableOp(after, counter);
  EXPECT_EQ(session.Evaluate(next).scalar<int64_t>(), 11);
  EXPECT_EQ(session.Evaluate(next).scalar<int64_t>(), 12);
  EXPECT_EQ(session.Evaluate(ops::ReadVariableOp(after.WithNoControlDependencies(), counter)).scalar<int64_t>(), 12);
}

TEST_F(Builder, AReferenceIsAssignedAndReadAsAValue) {
  const auto variable = ops::VariableV2(scope, {2}, kFloat);
  EXPECT_EQ(Value(ops::Neg(scope, ops::Assign(scope, variable, {1, 2}))), "float[2] [-1, -2]");
}

TEST_F(Builder, FeedsAreCheckedAndRunsMayOverlap) {
  const Output x = Floats({-1});
  const Output y = ops::Mul(scope, x, 2);
  ExpectError([&] { Value(y); }, "must be fed");
  ExpectError([&] { Value(y, {{x, {"a"}}}); }, "the feed 'Placeholder:0'");
  const Session session(scope);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] { EXPECT_EQ(session.Evaluate(y, {{x, {i}}}).scalar<float>(), 2.0F * i); });
  }
}

TEST_F(Builder, FunctionsAreCheckedAgainstTheirCallers) {
  const auto identity = [](const Scope& /*body*/, const OutputList& args) { return args; };
  const FunctionName floats = scope.DefineFunction("same", {{kFloat, {2}}}, identity);
  const FunctionName ints = scope.DefineFunction("same", {{kFloat}}, [](const Scope&, const OutputList&) { return 1; });
  EXPECT_EQ(ints.name, "same_1");
  EXPECT_EQ(Value(ops::PartitionedCall(scope, {{1.0F, 2.0F}}, floats)[0]), "float[2] [1, 2]");
  EXPECT_EQ(Value(ops::Case(scope, 0, {1.0F}, {ints, ints})[0]), "int32[] 1");
  ExpectError([&] { ops::PartitionedCall(scope, {1}, floats); }, "takes (float), but is given (int32)");
  ExpectError([&] { ops::PartitionedCall(scope, {1.0F}, floats); }, "has the shape [2]");
  ExpectError([&] { ops::If(scope, true, {Floats({2})}, floats, ints); }, "must have the same types");
  ExpectError([&] { ops::While(scope, {1.0F}, ints, ints); }, "must have the same types");
  ExpectError([&] { ops::PartitionedCall(scope, {}, FunctionName{"f"}); }, "no function named 'f'", Code::kNotFound);
  const Output outer = Floats({});
  ExpectError([&] { scope.DefineFunction("f", {}, [&](const Scope&, const OutputList&) { return InputList{outer}; }); },
              "pass it as an argument");
}

TEST_F(Builder, ACallRunsEffectsThatNoResultNeeds) {
  const auto variable = ops::VarHandleOp(scope, kInt32, {});
  const FunctionName set =
      scope.DefineFunction("set", SpecsOf({variable}), [](const Scope& body, const OutputList& args) {
        body.Add("AssignVariableOp", {args[0], 7});
        return InputList();
      });
  const Scope after = scope.WithControlDependencies({ops::StatefulPartitionedCall(scope, {variable}, set)});
  EXPECT_EQ(Value(ops::ReadVariableOp(after, variable)), "int32[] 7");
}

TEST_F(Builder, DatasetsDeduceTheirComponentsAndWorkInARangeFor) {
  const Output slices = ops::TensorSliceDataset(scope, {{{1, 2}, {3, 4}, {5, 6}}});
  const Output pairs = ops::ZipDataset(scope, {ops::RangeDataset(scope, 0, 9, 1), slices});
  const FunctionName not_one =
      scope.DefineFunction("not_one", pairs.spec().contents,
                           [](const Scope& body, const OutputList& e) { return ops::NotEqual(body, e[0], 1); });
  const auto batches = ops::BatchDataset(scope, ops::FilterDataset(scope, pairs, {}, not_one), 5);
  EXPECT_EQ(ToString(batches.operation.attrs().Get("output_types")), "[int64, int32]");
  EXPECT_EQ(ToString(batches.operation.attrs().Get("output_shapes")), "[[?], [?,2]]");
  EXPECT_EQ(Elements(batches), "int64[2] [0, 2], int32[2,2] [[1, 2], [5, 6]]");
  EXPECT_EQ(Elements(ops::TakeDataset(scope, ops::UnbatchDataset(scope, batches), 1)), "int64[] 0, int32[2] [1, 2]");
  EXPECT_EQ(Elements(ops::TakeDataset(scope, batches, 0)), "");
  ExpectError([&] { ops::TakeDataset(scope, ops::Placeholder(scope, kVariant), 1); },
              "give the attribute 'output_types'");
  ExpectError([&] { ops::RangeDataset(scope, 0, 1, 1, {kInt64}, {{}, {}}); }, "1 output types, but 2 shapes");
}

TEST_F(Builder, NestedDatasetsKeepTheirComponents) {
  const Output windows = ops::WindowDataset(scope, ops::RangeDataset(scope, 0, 3, 1), 2, 1, 1, true);
  const FunctionName stack =
      scope.DefineFunction("stack", windows.spec().contents,
                           [](const Scope& body, const OutputList& w) { return ops::BatchDataset(body, w[0], 2); });
  EXPECT_EQ(Elements(ops::FlatMapDataset(scope, windows, {}, stack)), "int64[2] [0, 1]; int64[2] [1, 2]");
}

}  // namespace
}  // namespace headrace
