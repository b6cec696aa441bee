// Converts a GraphDef between binary and text, by the files' names, and lists its nodes.
//
//     convert_graph FROM TO

#include <headrace/formats/graph_io.h>

#include <iostream>

using namespace headrace;

int main(int argc, char** argv) try {
  if (argc != 3) throw InvalidArgument("usage: convert_graph FROM TO");
  const GraphDef graph = ReadGraphDef(argv[1]);
  for (const NodeDef& node : graph.nodes) {
    std::cout << node.name << " = " << node.op << "(" << StrJoin(node.inputs) << ")\n";
    for (const auto& [name, value] : node.attrs) std::cout << "  " << name << ": " << ToString(value) << "\n";
  }
  WriteGraphDef(graph, argv[2]);
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
