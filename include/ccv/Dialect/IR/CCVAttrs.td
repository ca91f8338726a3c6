//===- CCVAttrs.td - Schedules -----------------------------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVATTRS_TD
#define CCV_DIALECT_IR_CCVATTRS_TD

include "ccv/Dialect/IR/CCVDialect.td"
include "mlir/IR/AttrTypeBase.td"

// A field that a schedule may leave out.
class CCV_Tuning<string name, int value, string description>
    : DefaultValuedParameter<"int64_t", !cast<string>(value),
                             description # " (default " # value # ")"> {
  string fieldName = name;
}

def CCV_CPUScheduleAttr : AttrDef<CCV_Dialect, "CPUSchedule"> {
  let mnemonic = "cpu_schedule";
  let summary = "How one op is laid out on a CPU";
  let description = [{
    `ccv-cpu-choose-schedule` attaches this attribute as `ccv.schedule`, unless
    a test or a tuner has already, and the later passes obey it. Of its fields
    only `fma` changes the bits of a result, so a tuner must leave it alone. A
    schedule that parses goes on parsing, but the code that it gives follows the
    generator.
  }];

  list<CCV_Tuning> tunings = [
    CCV_Tuning<"sequence_cost", 1, "tokens that a sequence's state counts as">,
    CCV_Tuning<"finish_rows", 2, "rows of a band that are activated at once">,
    CCV_Tuning<"wide_tiles", 2, "register tiles side by side in a band of one row">,
    CCV_Tuning<"wide_taps", 8, "most taps for which such a band is widened">,
    CCV_Tuning<"time_tiles", 2, "register tiles in a step along time">,
    // LLVM takes too long over the shuffles that transpose a larger tile.
    CCV_Tuning<"transpose_lanes", 32, "channels that are transposed at once">,
    CCV_Tuning<"transpose_rows", 16, "most rows that are transposed at once">,
    CCV_Tuning<"transpose_bytes", 16, "bytes of a channel at once, for more rows">,
    CCV_Tuning<"decode_width", 24, "largest W for which decode has its own loops">,
    CCV_Tuning<"decode_lanes", 16, "ignored">,
    CCV_Tuning<"decode_lag", 3, "most iterations by which results trail the taps there">,
    CCV_Tuning<"flat_width", 5, "least W for which they shift a state as one array">,
    CCV_Tuning<"variant_width", 8, "largest W for which they come unpacked and narrow too">,
    CCV_Tuning<"pairs", 1, "whether bf16 is kept as even and odd channels, 0 or 1">,
    CCV_Tuning<"narrow_rows", 4, "tokens in a narrow tile">,
    // A state is not read again until the next step, but an output is at once.
    CCV_Tuning<"stream_state_kib", 4096, "least size of a decode step's new states that streams">,
    CCV_Tuning<"stream_output_kib", 32768, "least size of an output that streams">];

  let parameters = !con((ins
    AttrParameter<"int64_t", "tokens in a work item">:$token_tile,
    AttrParameter<"int64_t", "channels in a work item">:$channel_block,
    AttrParameter<"int64_t", "tokens in a register tile">:$rows,
    AttrParameter<"int64_t", "channels in a register tile">:$lanes,
    AttrParameter<"bool", "whether the taps are unrolled">:$unroll_taps,
    AttrParameter<"bool", "whether the state is staged on the stack">:$window,
    AttrParameter<"bool", "whether multiply-adds are fused">:$fma,
    DefaultValuedParameter<"bool", "false",
                           "whether a register holds tokens">:$along_time,
    DefaultValuedParameter<"int64_t", "4",
        "most iterations over which a loop spreads a tile (default 4)">:$stages,
    DefaultValuedParameter<"int64_t", "8",
        "channels in a narrow tile, for a C under two tiles (default 8)">:$narrow_lanes,
    DefaultValuedParameter<"bool", "false",
        "whether narrow tiles are masked, and so fit any C">:$masks,
    DefaultValuedParameter<"bool", "false",
        "whether large results of f32 are written past the caches">:$streams,
    DefaultValuedParameter<"bool", "false",
        "whether a window takes all of a slot that has a cursor">:$whole_slots),
    !dag(ins, tunings, !foreach(tuning, tunings, tuning.fieldName)));
  let builders = [AttrBuilder<
    (ins "int64_t":$tokenTile, "int64_t":$channelBlock, "int64_t":$rows,
         "int64_t":$lanes, "bool":$unrollTaps, "bool":$window, "bool":$fma,
         "bool":$alongTime, "int64_t":$stages,
         "int64_t":$narrowLanes, "bool":$masks,
         "bool":$streams, "bool":$wholeSlots),
    "return $_get($_ctxt, tokenTile, channelBlock, rows, lanes, unrollTaps, "
    "window, fma, alongTime, stages, narrowLanes, masks, streams, wholeSlots, " #
    !interleave(!foreach(tuning, tunings, tuning.defaultValue), ", ") # ");">];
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
        "ignored; version 0.1 wrote it">:$sequence_cost,
    DefaultValuedParameter<"bool", "false",
        "whether all of a slot that has a cursor is in registers">:$whole_slots);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // CCV_DIALECT_IR_CCVATTRS_TD
