//===- CCVAttrs.td - Schedules -----------------------------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVATTRS_TD
#define CCV_DIALECT_IR_CCVATTRS_TD

include "ccv/Dialect/IR/CCVDialect.td"
include "mlir/IR/AttrTypeBase.td"

def CCV_CPUScheduleAttr : AttrDef<CCV_Dialect, "CPUSchedule"> {
  let mnemonic = "cpu_schedule";
  let summary = "How one op is laid out on a CPU";
  let description = [{
    `ccv-cpu-choose-schedule` attaches this attribute as `ccv.schedule`, unless
    a test or a tuner has already, and the later passes obey it. Of its fields
    only `fma` changes the bits of a result. They follow the code generator and
    are not a stable interface.
  }];

  let parameters = (ins
    AttrParameter<"int64_t", "tokens in a work item">:$token_tile,
    AttrParameter<"int64_t", "channels in a work item">:$channel_block,
    AttrParameter<"int64_t", "tokens in a register tile">:$rows,
    AttrParameter<"int64_t", "channels in a register tile">:$lanes,
    AttrParameter<"bool", "whether the taps are unrolled">:$unroll_taps,
    AttrParameter<"bool", "whether the state is staged on the stack">:$window,
    AttrParameter<"bool", "whether multiply-adds are fused">:$fma,
    DefaultValuedParameter<"bool", "false",
                           "whether a register holds tokens">:$along_time);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def CCV_CUDAScheduleAttr : AttrDef<CCV_Dialect, "CUDASchedule"> {
  let mnemonic = "cuda_schedule";
  let summary = "How one op is laid out on a GPU";
  let description = [{
    The counterpart of `#ccv.cpu_schedule`, from `ccv-cuda-choose-schedule`. No
    field changes the bits of a result. `threads` and `rows` are upper bounds,
    within which each launch picks what fits its sizes.
  }];

  let parameters = (ins
    AttrParameter<"int64_t", "threads in a block">:$threads,
    AttrParameter<"int64_t", "tokens in a tile">:$rows,
    AttrParameter<"int64_t", "channels in a thread">:$lanes,
    AttrParameter<"int64_t", "registers that a thread may use">:$registers,
    AttrParameter<"bool", "whether the samples stay in registers">:$window,
    DefaultValuedParameter<"int64_t", "4",
        "fewest tokens in the head of a window">:$head,
    DefaultValuedParameter<"int64_t", "8",
        "warps on each multiprocessor that a launch aims for">:$warps,
    DefaultValuedParameter<"int64_t", "132",
        "their number, where the launch is IR and cannot ask">:$multiprocessors,
    DefaultValuedParameter<"int64_t", "0",
        "ignored; version 0.1 wrote it">:$token_tile,
    DefaultValuedParameter<"int64_t", "0",
        "ignored; version 0.1 wrote it">:$sequence_cost);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // CCV_DIALECT_IR_CCVATTRS_TD
