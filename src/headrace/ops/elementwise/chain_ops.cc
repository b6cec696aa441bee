#include "headrace/ops/elementwise/chain.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

Kernel MakeChain(const KernelSetup& setup) { return MakeChainKernel(*static_cast<const Chain*>(setup.detail())); }

constexpr std::array kOps = {
    OpDef{.name = "_Chain",
          .summary = "Elementwise ops fused into one pass. The node's detail is the Chain.",
          .signature = "(inputs: Tin) -> (output: T)",
          .attrs = "Tin: list(type); T: type",
          .traits = Trait::kPure | Trait::kElementwise,
          .shape = BroadcastShape,
          .kernel = MakeChain},
};

}  // namespace

OpTable ChainOps() { return kOps; }

}  // namespace headrace
