#include "headrace/compile/program.h"

#include <algorithm>
#include <unordered_map>

#include "headrace/compile/folding.h"
#include "headrace/compile/optimizer.h"
#include "headrace/compile/specializer.h"
#include "headrace/compile/survey.h"

namespace headrace {
namespace {

// Numbers the values, and makes the kernels.
void Emit(const Environment& environment, const Graph& graph, Program& program) {
  std::unordered_map<const Value*, int> ids;
  std::unordered_map<const Node*, int> places;
  const auto id_of = [&](const Value* value) {
    const auto [entry, is_new] = ids.emplace(value, program.values.size());
    if (is_new) {
      program.values.push_back(
          {.dtype = value->dtype, .shape = value->shape, .constant = value->constant, .root = entry->second});
    }
    return entry->second;
  };
  for (const Value* feed : graph.feeds) id_of(feed);
  program.num_feeds = static_cast<int>(graph.feeds.size());
  program.instructions.reserve(graph.nodes.size());
  for (const Node* node : graph.nodes) {
    const int place = places[node] = static_cast<int>(program.instructions.size());
    Instruction& instruction = program.instructions.emplace_back(environment, *node);
    for (const Value* input : node->inputs) instruction.inputs.push_back(id_of(input));
    for (const Node* source : node->controls) instruction.controls.push_back(places.at(source));
    instruction.first_output = static_cast<int>(program.values.size());
    for (const Value* output : node->outputs) program.values[id_of(output)].producer = place;
  }
  for (const Value* result : graph.results) program.results.push_back(id_of(result));
}

void FindLifetimes(Program& program) {
  std::vector<Program::Slot>& values = program.values;
  std::vector<bool> needed_later(values.size());
  for (int place = 0; place < std::ssize(program.instructions); ++place) {
    const Instruction& instruction = program.instructions[place];
    const bool is_view = instruction.Has(Trait::kView);
    if (is_view) values[instruction.first_output].root = values[instruction.inputs[0]].root;
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      Program::Slot& root = values[values[instruction.inputs[i]].root];
      root.last_use = place;
      root.uses += is_view && i == 0 ? 0 : 1;
      root.escapes |= instruction.Has(Trait::kPassesTensors);
    }
  }
  for (const int result : program.results) {
    values[values[result].root].escapes = true;
    needed_later[result] = true;
  }
  std::vector<int> counts(values.size());
  for (auto instruction = program.instructions.rbegin(); instruction != program.instructions.rend(); ++instruction) {
    for (int i = 0; i < instruction->num_outputs(); ++i) {
      if (!needed_later[instruction->first_output + i]) instruction->releases.push_back(instruction->first_output + i);
    }
    for (const int input : instruction->inputs) ++counts[input];
    for (const int input : instruction->inputs) {
      const bool ends = !needed_later[input] && !values[input].constant.valid();
      instruction->is_last_use.push_back(ends && counts[input] == 1 ? 1 : 0);
      if (ends) instruction->releases.push_back(input);
      needed_later[input] = true;
    }
    for (const int input : instruction->inputs) counts[input] = 0;
  }
}

}  // namespace

std::shared_ptr<const Program> Compile(const Environment& environment, Graph graph) {
  auto program = std::make_shared<Program>();
  const std::shared_ptr<Epoch>& epoch = environment.session->resources.epoch();
  program->compiled_at = epoch->load();

  Optimizer optimizer(environment, graph);
  optimizer.Run(Rule::Phase::kSimplify);
  const Survey survey = SurveyGraph(environment, graph);
  survey.CheckRunnable();
  const bool optimize = environment.session->options.optimize;
  if (optimize) {
    const bool froze = !survey.functions_write && FreezeVariables(graph);
    Specializer specializer(environment, !survey.writer);
    if (froze || std::ranges::any_of(graph.nodes, [](const Node* node) { return Specializer::Wants(*node); })) {
      optimizer.Run(Rule::Phase::kSimplify, &specializer);
    }
    if (froze || specializer.froze()) program->epoch = epoch;
  }
  program->rows = survey.writer ? RowUse{RowUse::Kind::kStateful, ToString(*survey.writer)} : AnalyseRows(graph);
  if (optimize) {
    optimizer.Run(Rule::Phase::kFuse);
    optimizer.Run(Rule::Phase::kFuseElementwise);
    optimizer.Run(Rule::Phase::kFuseTails);
  }
  Emit(environment, graph, *program);
  FindLifetimes(*program);
  return program;
}

}  // namespace headrace
