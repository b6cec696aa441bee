// Runs one op in two ways: as a node of a graph, and by its ND4J descriptor.

#include <headrace/headrace.h>

#include <iostream>

using namespace headrace;

int main() {
  const Scope scope = Scope::NewRootScope();
  const auto diff = ops::SetDiff1D(scope, {1, 2, 3, 4, 5, 6}, {1, 3, 5}, ops::SetDiff1D::OutIdx(DataType::kInt64));
  std::cout << diff.operation << " gives " << diff.out << " and " << diff.idx << "\n";
  for (const Tensor& result : Session(scope).Run({diff.out, diff.idx})) std::cout << ToString(result) << "\n";

  const OpArguments arguments{.inputs = {Input({"a", "b", "c"}).ToTensor(), Input({"b"}).ToTensor()}};
  for (const Tensor& result : CallOp(DescribeOp("ListDiff"), arguments)) std::cout << ToString(result) << "\n";
}
