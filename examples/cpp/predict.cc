// Calls a model whose only input takes rows of two floats, and then scores a CSV file's first two columns.
//
//     predict MODEL FILE

#include <headrace/headrace.h>

#include <iostream>

using namespace headrace;

int main(int argc, char** argv) try {
  if (argc != 3) throw InvalidArgument("usage: predict MODEL FILE");
  const Model model = Model::Load(argv[1]);

  const std::string& input = model.signature().inputs.at(0).name;
  const Tensor rows = Input({{1.0F, 2.0F}, {3.0F, 4.0F}}).ToTensor();
  for (const auto& [name, tensor] : model.Run({{input, rows}})) std::cout << name << ": " << ToString(tensor) << "\n";

  std::cout.flush();
  ScoreCsv(model, {.inputs = {argv[2]}, .output = "-", .table = {.columns = {{input, {"1..2"}}}}});
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
