//===- CCVAttrs.td - Schedules -----------------------------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVATTRS_TD
#define CCV_DIALECT_IR_CCVATTRS_TD

include "ccv/Dialect/IR/CCVDialect.td"
include "mlir/IR/AttrTypeBase.td"

// One field of a schedule. With no default, a schedule must have it.
class CCV_Field<string type, string name, string usual, string description>
    : AttrParameter<type,
        description # !if(!empty(usual), "", " (default " # usual # ")")> {
  let defaultValue = !if(!empty(usual), ?, usual);
  string fieldName = name;
  string fieldDefault = usual;
  code check = "";
}

class CCV_Flag<string name, string description, string usual = "">
    : CCV_Field<"bool", name, usual, description>;

// It must be a multiple of `step` from `least` to `most`.
class CCV_Number<string name, string usual, string least, string most,
                 string description, string step = "1">
    : CCV_Field<"int64_t", name, usual, description> {
  let check = "if (failed(verifyField(emitError, \"" # name # "\", " #
      !interleave([name, least, most, step], ", ") # "))) return failure();\n";
}

// Its `get` takes the `chosen` fields. The `others` then have their defaults.
class CCV_Schedule<string name, string syntax, list<CCV_Field> chosen,
                   list<CCV_Field> others = [], code moreChecks = "">
    : AttrDef<CCV_Dialect, name> {
  defvar fields = chosen # others;
  defvar names = !foreach(each, chosen, each.fieldName);
  let mnemonic = syntax;
  let parameters = !dag(ins, fields, !foreach(each, fields, each.fieldName));
  let assemblyFormat = "`<` struct(params) `>`";
  let builders = !if(!empty(others), []<AttrBuilder>, [AttrBuilder<
      !dag(ins, !foreach(each, chosen, each.cppType), names),
      "return $_get($_ctxt, " #
      !interleave(names # !foreach(each, others, each.fieldDefault), ", ") #
      ");">]);
  let genVerifyDecl = 1;
  let extraClassDefinition =
      "LogicalResult $cppClass::verify(" #
      "function_ref<InFlightDiagnostic()> emitError, " #
      !interleave(!foreach(each, fields, each.cppType # " " # each.fieldName),
                  ", ") # ") {\n" # moreChecks #
      !interleave(!foreach(each, fields, each.check), "") # "return success();}";
}

def CCV_CPUScheduleAttr : CCV_Schedule<"CPUSchedule", "cpu_schedule", [
    CCV_Number<"token_tile", "", "1", "1 << 20", "tokens in a work item">,
    CCV_Number<"channel_block", "", "lanes", "1 << 14", "channels in a work item",
               "std::max<int64_t>(lanes, 1)">,
    CCV_Number<"rows", "", "1", "16", "tokens in a register tile">,
    CCV_Number<"lanes", "", "1", "64", "channels in a register tile">,
    CCV_Flag<"unroll_taps", "whether the taps are unrolled. Without this or a window, columns compute them">,
    CCV_Flag<"window", "whether the state is staged on the stack">,
    CCV_Flag<"fma", "whether multiply-adds are fused">,
    CCV_Flag<"along_time", "whether a register holds tokens", "false">,
    CCV_Number<"stages", "4", "1", "4", "most iterations over which a loop spreads a tile">,
    CCV_Number<"narrow_lanes", "8", "1", "64",
               "channels in a narrow tile, for a C under two tiles">,
    CCV_Flag<"masks", "whether narrow tiles are masked, and so fit any C", "false">,
    CCV_Flag<"streams", "whether large results of f32 are written past the caches", "false">,
    CCV_Flag<"whole_slots", "whether a window takes all of a slot, and not just its history", "false">,
    CCV_Number<"sequence_cost", "1", "1", "1024", "tokens that a sequence's state counts as">,
    CCV_Number<"decode_width", "24", "0", "32", "largest W for which decode keeps a tile of the state in registers">,
    CCV_Number<"strip_tiles", "1", "1", "16", "register tiles side by side that columns stage at once">,
    CCV_Number<"stream_output_kib", "32768", "0", "1 << 30",
               "least size of an output that streams">
  ], [
    CCV_Number<"strip_rows", "48", "1", "1024", "tokens that columns stage at once">,
    CCV_Number<"tap_group", "2", "1", "8", "taps in one iteration of a column's loop">,
    CCV_Number<"finish_rows", "2", "1", "16", "rows of a band that are activated at once">,
    CCV_Number<"wide_tiles", "2", "1", "4", "register tiles side by side in a band of one row">,
    CCV_Number<"wide_taps", "8", "1", "maxTaps", "most taps for which such a band is widened">,
    CCV_Number<"time_tiles", "2", "1", "4", "register tiles in a step along time">,
    // LLVM takes too long over the shuffles that transpose a larger tile.
    CCV_Number<"transpose_lanes", "32", "1", "64", "channels that are transposed at once">,
    CCV_Number<"transpose_rows", "16", "1", "32", "most rows that are transposed at once">,
    CCV_Number<"transpose_bytes", "16", "4", "64", "bytes of a channel at once, for more rows", "4">,
    CCV_Number<"decode_lag", "3", "0", "8", "most iterations by which decode's results trail its taps">,
    CCV_Number<"flat_width", "5", "1", "17", "least W for which decode shifts a state as one array">,
    CCV_Number<"variant_width", "8", "0", "16",
               "largest W for which its loops come unpacked and narrow too">,
    CCV_Number<"pairs", "1", "0", "1", "whether bf16 is kept as even and odd channels, 0 or 1">,
    CCV_Number<"narrow_rows", "4", "1", "16", "tokens in a narrow tile">,
    // A state is not read again until the next step, unlike an output.
    CCV_Number<"stream_state_kib", "4096", "0", "1 << 30",
               "least size of a decode step's new states that streams">]> {
  let summary = "How one op is laid out on a CPU";
  let description = [{
    `ccv-cpu-choose-schedule` attaches this attribute as `ccv.schedule`, unless
    a test or a tuner has already, and the later passes obey it. Of its fields
    only `fma` changes the bits of a result, so a tuner must leave it alone. A
    schedule that parses goes on parsing, but the code that it gives follows the
    generator.
  }];
}

def CCV_CUDAScheduleAttr : CCV_Schedule<"CUDASchedule", "cuda_schedule", [
    CCV_Number<"threads", "", "32", "1024", "threads in a block", "32">,
    CCV_Number<"rows", "", "1", "16", "tokens in a tile">,
    CCV_Number<"lanes", "", "1", "8", "channels in a thread">,
    CCV_Number<"registers", "", "1", "255", "registers that a thread may use">,
    CCV_Flag<"window", "whether the samples stay in registers">,
    CCV_Number<"head", "4", "1", "16", "fewest tokens in the head of a window">,
    CCV_Number<"warps", "8", "1", "1024", "warps on each multiprocessor that a launch aims for">,
    CCV_Number<"multiprocessors", "132", "1", "1024",
               "their number, where the launch is IR and cannot ask">,
    CCV_Flag<"whole_slots", "whether all of a slot that has a cursor is in registers", "false">
  ], [], [{
    if (!llvm::isPowerOf2_64(lanes))
      return emitError() << "lanes: expected a power of two, found " << lanes;
  }]> {
  let summary = "How one op is laid out on a GPU";
  let description = [{
    The counterpart of `#ccv.cpu_schedule`, from `ccv-cuda-choose-schedule`. No
    field changes the bits of a result. `threads` and `rows` are upper bounds,
    within which each launch picks what fits its sizes.
  }];
}

def CCV_CPUGradientScheduleAttr
    : CCV_Schedule<"CPUGradientSchedule", "cpu_gradient_schedule", [
    CCV_Number<"channel_block", "", "lanes", "1 << 14", "channels in a work item",
               "std::max<int64_t>(lanes, 1)">,
    CCV_Number<"rows", "", "1", "16", "tokens in a register tile">,
    CCV_Number<"lanes", "", "1", "64", "channels in a register tile">,
    CCV_Flag<"fma", "whether multiply-adds are fused">
  ], [
    CCV_Number<"strip_kib", "48", "1", "96",
               "stack for the rows of a strip, unless its taps need more">]> {
  let summary = "How a gradient is laid out on a CPU";
  let description = [{
    The tokens of a work item are no choice, since they fix the order of the sums.
    Only a kernel with over 16 taps, or whose channels are not adjacent, has strips.
  }];
}

def CCV_CUDAGradientScheduleAttr
    : CCV_Schedule<"CUDAGradientSchedule", "cuda_gradient_schedule", [
    CCV_Number<"threads", "", "32", "1024", "threads in a block", "32">,
    CCV_Number<"rows", "", "1", "32", "tokens that a thread takes at once">,
    CCV_Number<"registers", "", "1", "255", "registers that a thread may use">,
    CCV_Number<"lanes", "1", "1", "8", "channels in a thread">,
    CCV_Number<"multiprocessors", "132", "1", "1024",
               "their number, where the launch is IR and cannot ask">
  ], [], [{
    if (!llvm::isPowerOf2_64(lanes))
      return emitError() << "lanes: expected a power of two, found " << lanes;
  }]> {
  let summary = "How a gradient is laid out on a GPU";
  let description = [{
    No field changes the bits of a result. With a history of over 15 samples, a
    thread has one channel whatever `lanes` is.
  }];
}

#endif // CCV_DIALECT_IR_CCVATTRS_TD
