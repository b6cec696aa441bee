// Reads a CSV file with the columns item, count and price, and prints each item's total in batches of two.
//
//     read_csv FILE [GRAPH]      GRAPH is where to save the graph for TensorFlow

#include <headrace/headrace.h>

#include <iostream>

using namespace headrace;

int main(int argc, char** argv) try {
  if (argc < 2) throw InvalidArgument("usage: read_csv FILE [GRAPH]");
  const Scope scope = Scope::NewRootScope();
  const auto path = ops::Placeholder(scope.WithOpName("path"), DataType::kString, ops::Placeholder::Shape({}));

  // A column's default gives it its type. One with no element makes the column required.
  const InputList defaults = {Tensor(DataType::kString, {0}), {1}, {0.0F}};
  const auto rows =
      ops::ExperimentalCsvDataset(scope, path, /*compression_type=*/"", /*buffer_size=*/1 << 20,
                                  /*header=*/true, /*field_delim=*/",", /*use_quote_delim=*/true,
                                  /*na_value=*/"", /*select_cols=*/{}, defaults, /*output_shapes=*/{{}, {}, {}});
  const Output batches = ops::BatchDatasetV2(scope, rows.handle, 2, /*drop_remainder=*/false);
  const FunctionName total =
      scope.DefineFunction("total", batches.spec().contents, [](const Scope& body, const OutputList& columns) {
        return InputList{columns[0], ops::Mul(body, ops::Cast(body, columns[1], DataType::kFloat), columns[2])};
      });
  const auto totals = ops::MapDataset(scope.WithOpName("totals"), batches, {}, total);

  for (const std::vector<Tensor>& batch : Session(scope).Iterate(totals, {{path, argv[1]}})) {
    std::cout << ToString(batch[0]) << " " << ToString(batch[1]) << "\n";
  }
  if (argc > 2) WriteGraphDef(scope.ToGraphDef(), argv[2]);
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
