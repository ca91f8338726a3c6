//===- ApplyTuning.cpp - Use the tuner's winners --------------------------===//

#include "ccv/Emit/Batch.h"
#include "ccv/Kernel/CPU/Schedule.h"
#include "ccv/Program/Passes.h"
#include "ccv/Support/CacheFolder.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_APPLYTUNINGPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Replaces `op` with a copy for each phase that it can be in. A null schedule
/// leaves the choice to the generator.
static void splitByPhase(StatefulOp op, Attribute decode, Attribute prefill) {
  LocBuilder b(op.getLoc(), op);
  auto copyWith = [&](Attribute schedule) {
    Operation *copy = b.clone(*op);
    if (schedule)
      copy->setAttr(CCVDialect::scheduleAttrName, schedule);
  };
  Batch batch(b, op, Batch::Trust::Unchecked);
  Value isDecode = decode == prefill ? getBool(b, true) : batch.isDecodeStep();
  buildIf(b, isDecode, [&] { copyWith(decode); }, [&] { copyWith(prefill); });
  op.erase();
}

namespace {
class ApplyTuningPass : public ccv::impl::ApplyTuningPassBase<ApplyTuningPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    if (arch.empty())
      target = CPUTarget::getOrEmitError(cpu, getOperation());
    if (arch.empty() && !target) {
      signalPassFailure();
      return;
    }
    if (!file)
      file.emplace(getCacheFolder());
    getOperation()->walk([&](StatefulOp op) {
      std::optional<Specialization> kernel = op.getSpecialization();
      if (!kernel || op.isOnTensors() ||
          op->hasAttr(CCVDialect::scheduleAttrName))
        return;
      Attribute decode = findWinner(op, Phase::Decode, *kernel);
      Attribute prefill = findWinner(op, Phase::Prefill, *kernel);
      if (decode || prefill)
        splitByPhase(op, decode, prefill);
    });
  }

  std::optional<TuningFile> file;

private:
  Attribute findWinner(StatefulOp op, Phase phase,
                       const Specialization &kernel) {
    std::string key = TuningFile::getKey(
        target ? target->getLevelName() : StringRef(arch), phase, kernel);
    StringRef text = file->find(key);
    if (text.empty())
      return nullptr;
    std::string why;
    Attribute winner;
    {
      ScopedDiagnosticHandler handler(
          &getContext(), [&](Diagnostic &error) { why = error.str(); });
      winner = parseAttribute(text, &getContext());
    }
    if (winner && target)
      why = findMisfit(op, winner, *target, scratchKiB);
    else if (winner && !(op.isGradient() ? isa<CUDAGradientScheduleAttr>(winner)
                                         : isa<CUDAScheduleAttr>(winner)))
      why = "it is for another kind of kernel";
    if (why.empty())
      return winner;
    emitWarning(op.getLoc(), file->getPath())
        << ": the schedule of '" << key << "' is ignored: " << why;
    return nullptr;
  }

  std::optional<CPUTarget> target;
};
} // namespace

std::unique_ptr<Pass> ccv::createApplyTuningPass(ApplyTuningPassOptions options,
                                                 const TuningFile *file) {
  auto pass = std::make_unique<ApplyTuningPass>(std::move(options));
  if (file)
    pass->file = *file;
  return pass;
}
