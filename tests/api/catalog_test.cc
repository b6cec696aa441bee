#include <gtest/gtest.h>

#include <unordered_set>

#include "headrace/api/input.h"
#include "headrace/api/op_catalog.h"
#include "headrace/formats/graph_io.h"
#include "headrace/tensor/tensor_text.h"
#include "tests/api/expectations.h"

namespace headrace {
namespace {

using namespace std::string_literals;
using Declaration = OpDescriptor::Declaration;

constexpr std::array kEncodings = {Encoding::kBinary, Encoding::kText};

Tensor T(const Input& literal) { return literal.ToTensor(); }

std::string Call(std::string_view op, const OpArguments& arguments) {
  return StrJoin(CallOp(DescribeOp(op), arguments));
}

// Such as "x:INPUT_TENSOR.0 axes:INT64.0[]?".
std::string Arguments(std::string_view op) {
  std::vector<std::string> args;
  for (const ArgDescriptor& arg : DescribeOp(op).args) {
    args.push_back(
        StrCat(arg.name, ":", arg.type, ".", arg.index, arg.is_array ? "[]" : "", arg.is_optional ? "?" : ""));
  }
  return StrJoin(args, " ");
}

TEST(AttrValue, EveryKindSurvivesBothEncodings) {
  const FunctionName function{"f", {{"T", AttrPlaceholder{"U"}}}};
  const std::vector<AttrValue> values = {{},
                                         "\xFF\0x"s,
                                         -1,
                                         0.1,
                                         false,
                                         DataType::kHalf,
                                         static_cast<DataType>(77),
                                         PartialShape(),
                                         PartialShape{Dim(), 2},
                                         T({{"a"}, {"b"}}),
                                         function,
                                         AttrPlaceholder{"T"},
                                         AttrList(),
                                         std::vector{"a"s},
                                         std::vector<int64_t>{1, 2},
                                         std::vector{-0.0F},
                                         std::vector{true, false},
                                         std::vector{DataType::kBool},
                                         std::vector{PartialShape::Scalar()},
                                         std::vector{T(1), T({2.5})},
                                         std::vector{function}};
  for (const AttrValue& value : values) {
    EXPECT_EQ(std::ranges::count(values, value), 1) << ToString(value);
    for (const Encoding encoding : kEncodings) {
      EXPECT_EQ(ParseAttrValue(SerializeAttrValue(value, encoding), encoding), value) << ToString(value);
    }
  }
}

TEST(AttrValue, ListsAreCountedAndIndexedByKind) {
  const AttrValue value = ParseAttrValue("list { i: [4, 5] s: 'x' }", Encoding::kText);
  EXPECT_EQ(value.AsList().count(AttrValue::Kind::kInt), 2);
  EXPECT_EQ(value.AsList().size(), 3);
  EXPECT_EQ(value.AsList().ints.at(1), 5);
  ExpectError([&] { value.AsInt(); }, "expected a value of kind int, but got list");
}

TEST(GraphDef, AnEditKeepsWhatItDoesNotTouch) {
  GraphDef graph = ParseGraphDef(R"(node { name: "a" attr { key: "T" value { type: DT_FLOAT_REF } }
                                           attr { key: "U" value { type: DT_INT32_REF } }
                                           experimental_debug_info { original_node_names: "first" } })",
                                 Encoding::kText);
  graph.nodes.at(0).name = "b";
  graph.nodes.at(0).attrs.Set("U", DataType::kBool);
  const std::string text = SerializeGraphDef(graph, Encoding::kText);
  for (const char* part : {"name: \"b\"", "DT_FLOAT_REF", "DT_BOOL", "\"first\""}) {
    EXPECT_NE(text.find(part), std::string::npos) << text;
  }
  EXPECT_EQ(ParseGraphDef(text, Encoding::kText), graph);
}

TEST(Descriptors, CountPositionsForEachType) {
  EXPECT_EQ(Arguments("ListDiff"),
            "x:INPUT_TENSOR.0 y:INPUT_TENSOR.1 out:OUTPUT_TENSOR.0 idx:OUTPUT_TENSOR.1 out_idx:DATA_TYPE.0?");
  EXPECT_EQ(Arguments("ConcatV2"), "values:INPUT_TENSOR.0[] axis:INPUT_TENSOR.1 output:OUTPUT_TENSOR.0");
  EXPECT_EQ(
      Arguments("Conv2D"),
      "input:INPUT_TENSOR.0 filter:INPUT_TENSOR.1 output:OUTPUT_TENSOR.0 padding:STRING.0 use_cudnn_on_gpu:BOOL.0? "
      "data_format:STRING.1? strides:INT64.0[] explicit_paddings:INT64.1[]? dilations:INT64.2[]?");
  EXPECT_EQ(DescribeOp("ListDiff").args.back().data_type_value, Nd4jDataType::kInt32);
  EXPECT_EQ(ToString(DescribeOp("Conv2D").args.back().input_value.value().ToTensor()), "int64[4] [1, 1, 1, 1]");
}

TEST(Descriptors, HaveFittingDeclarations) {
  const std::vector<std::pair<std::string, Declaration>> expected = {{"MatMul", Declaration::kCustom},
                                                                     {"Relu", Declaration::kOp},
                                                                     {"LeakyRelu", Declaration::kConfigurable},
                                                                     {"AddV2", Declaration::kBroadcastable},
                                                                     {"Less", Declaration::kBroadcastableBool},
                                                                     {"Switch", Declaration::kDivergent},
                                                                     {"While", Declaration::kLogic},
                                                                     {"TensorListStack", Declaration::kList}};
  for (const auto& [op, declaration] : expected) EXPECT_EQ(DescribeOp(op).declaration, declaration) << op;
}

TEST(Descriptors, AreValues) {
  const OpDescriptorList all = DescribeOps();
  for (const Encoding encoding : kEncodings) EXPECT_EQ(OpDescriptorList::Parse(all.Serialize(encoding), encoding), all);
  OpDescriptor edited = *all.Find("LeakyRelu");
  std::unordered_set<OpDescriptor> set = {edited, DescribeOp("LeakyRelu")};
  edited.args.back().double_value = 0.5;
  set.insert(edited);
  EXPECT_EQ(set.size(), 2);
  EXPECT_EQ(all.Find("leakyrelu"), nullptr);
}

TEST(Descriptors, KeepUnknownFieldsAndEnumNumbers) {
  // Field 99 is unknown at each level, as are the argument type 42 and the declaration 5.
  const std::string bytes = "\x0A\x12\x0A\x01x\x12\x08\x0A\x01y\x50\x2A\x98\x06\x01\x18\x05\x98\x06\x02\x98\x06\x03";
  const OpDescriptorList list = OpDescriptorList::Parse(bytes);
  EXPECT_EQ(ToString(list.ops.at(0).args.at(0).type), "42");
  EXPECT_EQ(list.Serialize(), bytes);
  EXPECT_EQ(OpDescriptorList::Parse(list.Serialize(Encoding::kText), Encoding::kText).Serialize(), bytes);
  ExpectError([&] { OpDescriptorList::Parse(bytes.substr(0, 9)); }, "not an ND4J OpDescriptorList");
}

TEST(Descriptors, FollowEachOtherInADelimitedStream) {
  const ArgDescriptor arg{.name = std::string(200, 'a'), .output_value = Nd4jTensor::Of(T({"x"}))};
  const std::string bytes = Delimited(arg.Serialize()) + Delimited(DescribeOp("Relu").Serialize());
  std::string_view stream = bytes;
  EXPECT_EQ(ArgDescriptor::Parse(TakeDelimited(stream)), arg);
  std::string_view cut = stream.substr(0, stream.size() - 1);
  EXPECT_EQ(OpDescriptor::Parse(TakeDelimited(stream)), DescribeOp("Relu"));
  EXPECT_TRUE(stream.empty());
  ExpectError([&] { TakeDelimited(cut); }, "cut short", Code::kDataLoss);
}

TEST(Descriptors, HoldTensorsInTypedLists) {
  const auto read = [](const std::string& fields) {
    return ToString(
        ArgDescriptor::Parse("inputValue { " + fields + " }", Encoding::kText).input_value.value().ToTensor());
  };
  EXPECT_EQ(read("dims: 2 data_type: 1 float_data: [1.5, 2]"), "float[2] [1.5, 2]");
  EXPECT_EQ(read("data_type: 3 int32_data: -3"), "int8[] -3");
  EXPECT_EQ(read("dims: 1 data_type: 9 bool_val: true"), "bool[1] [true]");
  ExpectError([&] { read("dims: 3 data_type: 7 int64_data: 1"); }, "holds 1 values");
}

TEST(CallOp, TakesEachTypeByPosition) {
  EXPECT_EQ(Call("ListDiff", {.inputs = {T({1, 2}), T({1})}, .types = {DataType::kInt64}}),
            "int32[1] [2], int64[1] [1]");
  EXPECT_EQ(Call("MatMul", {.inputs = {T({{1}, {2}}), T({{3}, {4}})}, .bools = {true}}), "int32[1,1] [[11]]");
  EXPECT_EQ(Call("LeakyRelu", {.inputs = {T(-2.0F)}, .floats = {0.25}}), "float[] -0.5");
  EXPECT_EQ(Call("ConcatV2", {.inputs = {T({1}), T({2}), T({3}), T(0)}}), "int32[3] [1, 2, 3]");
  EXPECT_EQ(Call("Squeeze", {.inputs = {T({{{1}}})}, .ints = {0, 2}}), "int32[1] [1]");
  EXPECT_EQ(Call("EnsureShape", {.inputs = {T({{1, 2}})}, .ints = {-1, 2}}), "int32[1,2] [[1, 2]]");
  EXPECT_EQ(Call("MirrorPad", {.inputs = {T({1, 2}), T({{1, 0}})}, .strings = {"REFLECT"}}), "int32[3] [2, 1, 2]");
}

TEST(CallOp, FollowsAnEditedDescriptor) {
  OpDescriptor leaky = DescribeOp("LeakyRelu");
  leaky.args.back().double_value = 0.5;
  EXPECT_EQ(StrJoin(CallOp(leaky, {.inputs = {T(-2.0F)}})), "float[] -1");

  OpDescriptor conv = DescribeOp("Conv2D");
  const OpArguments arguments{.inputs = {T({{{{2.0F}}}}), T({{{{3.0F}}}})}, .ints = {1, 1, 1, 1}, .strings = {"VALID"}};
  ExpectError([&] { CallOp(conv, arguments); }, "(strides, explicit_paddings, dilations)", Code::kUnimplemented);
  std::erase_if(conv.args, [](const ArgDescriptor& arg) { return arg.is_array && arg.is_optional; });
  EXPECT_EQ(StrJoin(CallOp(conv, arguments)), "float[1,1,1,1] [[[[6]]]]");
}

TEST(CallOp, SaysWhatDoesNotFit) {
  ExpectError([] { Call("If", {}); }, "'then_branch', a function", Code::kUnimplemented);
  ExpectError([] { Call("AddV2", {.inputs = {T(1)}}); }, "INPUT_TENSOR argument at the index 1, 'y', is missing");
  ExpectError([] { Call("Neg", {.inputs = {T(1)}, .ints = {1}}); }, "got 1 INT64 arguments");
  ExpectError([] { CallOp({.name = "listdiff"}, {}); }, "no op named 'listdiff'", Code::kNotFound);
}

}  // namespace
}  // namespace headrace
