//===- RunFunction.cpp - Run a function of an .mlir file ------------------===//

#include "RunFunction.h"
#include "FunctionHost.h"
#include "Reporter.h"
#include "Support/Files.h"
#include "Support/SourceFile.h"
#include "ccv/Engine/JITFunction.h"
#include "ccv/Support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <deque>

using namespace ccv;
using namespace llvm;
using mlir::func::FuncOp;

static Expected<FuncOp> selectFunction(const SourceFile &source,
                                       StringRef name) {
  SmallVector<FuncOp> functions = source.getPublicFunctions();
  for (FuncOp function : functions)
    if (name.empty() ? functions.size() == 1 : function.getName() == name)
      return function;
  auto names =
      map_to_vector(functions, [](FuncOp each) { return each.getName(); });
  return createStringError("--function: expected one of " + join(names, ", ") +
                           ", found " +
                           (name.empty() ? "none" : "'" + name.str() + "'"));
}

static Error checkKeepsFiles(const Flags &flags) {
  for (auto [index, output] : enumerate(flags.outputs))
    for (const std::string &other :
         concat<const std::string>(flags.paths, flags.inputs,
                                   ArrayRef(flags.outputs).take_front(index)))
      if (Error error = checkDistinct("--output", output, other))
        return error;
  return Error::success();
}

static Error checkCount(StringRef flag, ArrayRef<std::string> paths,
                        ArrayRef<Parameter> parameters) {
  size_t expected = parameters.size();
  if (paths.size() == expected)
    return Error::success();
  return createStringError(formatv(
      "{0}: expected {1} files, found {2}, and so {3}", flag, expected,
      paths.size(),
      paths.size() < expected ? "none for " + parameters[paths.size()].name
                              : "no use for '" + paths[expected] + "'"));
}

static Expected<std::vector<NpyArray>>
readInputs(ArrayRef<std::string> paths, ArrayRef<Parameter> arguments) {
  if (Error error = checkCount("--input", paths, arguments))
    return error;
  std::vector<NpyArray> arrays;
  for (auto [path, argument] : zip_equal(paths, arguments)) {
    Expected<NpyArray> array = readNpy(path);
    if (!array)
      return createStringError(argument.name + ": " +
                               toString(array.takeError()));
    // NumPy makes int64 of a list of offsets or slots.
    if (argument.type == CcvI32 && array->tensor.type == CcvI64)
      if (Error error = array->narrowIntegers())
        return createStringError(argument.name + ": " +
                                 toString(std::move(error)) + " in '" + path +
                                 "'");
    if (Status status = argument.accept(array->tensor); status.failed())
      return createStringError(status.getMessage() + " in '" + path + "'");
    arrays.push_back(std::move(*array));
  }
  return arrays;
}

/// On memrefs, what a function gives is in its arguments.
static bool isWrittenMemRef(const Parameter &argument) {
  return argument.isWritten && argument.kind == Parameter::Kind::MemRef;
}

static SmallVector<Parameter>
listOutputs(const FunctionDescriptor &descriptor) {
  SmallVector<Parameter> outputs = to_vector(descriptor.results);
  append_range(outputs,
               make_filter_range(descriptor.arguments, isWrittenMemRef));
  return outputs;
}

namespace {

class Runner {
public:
  Runner(const JITFunction &function, FunctionHost &host)
      : function(function), descriptor(function.getDescriptor()), host(host),
        results(descriptor.results.size()) {}

  /// Runs the function once, and returns its outputs.
  Expected<std::vector<NpyArray>> run(ArrayRef<NpyArray> inputs) {
    for (auto [argument, input] : zip_equal(descriptor.arguments, inputs))
      if (Error error =
              host.upload(argument, input).moveInto(arguments.emplace_back()))
        return error;
    if (Error error = call())
      return error;
    std::vector<NpyArray> outputs;
    Error error = download(outputs);
    if (Error either = joinErrors(std::move(error), freeResults()))
      return either;
    return outputs;
  }

  /// The copy reads and writes as many bytes as one call must at the least.
  Expected<Timing> benchmark() {
    size_t bytes = 0;
    for (const CcvTensor &tensor : concat<CcvTensor>(arguments, results))
      bytes += countBytes(tensor);
    Expected<std::function<Error()>> copy =
        host.createCopy(divideCeil(bytes, 2));
    if (!copy)
      return copy.takeError();
    auto timed = [&](std::function<Error()> work) -> TimedFn {
      return [this, work = std::move(work)](int64_t repeats) {
        return host.time(
            [&] { return timeRepeats(repeats, work).takeError(); });
      };
    };
    Expected<std::vector<double>> seconds =
        timeInterleaved({timed([this] {
                           Error error = call();
                           return error ? std::move(error) : freeResults();
                         }),
                         timed(*copy)});
    if (!seconds)
      return seconds.takeError();
    return Timing{(*seconds)[0], (*seconds)[1]};
  }

private:
  Error call() {
    CcvFunctionCall call = {
        sizeof(call), arguments.data(), static_cast<int64_t>(arguments.size()),
        results.data(), static_cast<int64_t>(results.size())};
    host.prepare(call);
    return function.call(call);
  }

  Error download(std::vector<NpyArray> &outputs) const {
    if (Error error = function.checkStatus())
      return error;
    std::vector<CcvTensor> tensors = results;
    for (auto [argument, tensor] : zip_equal(descriptor.arguments, arguments))
      if (isWrittenMemRef(argument))
        tensors.push_back(tensor);
    for (auto [output, tensor] : zip_equal(listOutputs(descriptor), tensors)) {
      if (Error error =
              NpyArray::allocate(tensor).moveInto(outputs.emplace_back()))
        return error;
      if (Error error =
              host.download(output, tensor, outputs.back().tensor.data))
        return error;
    }
    return Error::success();
  }

  Error freeResults() const {
    for (auto [result, tensor] : zip_equal(descriptor.results, results))
      if (Error error = host.freeResult(result, tensor))
        return error;
    return Error::success();
  }

  const JITFunction &function;
  const FunctionDescriptor &descriptor;
  FunctionHost &host;
  std::vector<CcvTensor> arguments, results;
};

} // namespace

/// Writes all the files, or else changes none.
static Error writeOutputs(ArrayRef<std::string> paths,
                          ArrayRef<NpyArray> arrays) {
  std::deque<Draft> drafts;
  for (auto [path, array] : zip(paths, arrays))
    if (Error error = writeNpy(array.tensor, drafts.emplace_back(path)))
      return error;
  for (const Draft &draft : drafts)
    if (Error error = draft.publish())
      return error;
  return Error::success();
}

static FunctionOptions getOptions(const Flags &flags) {
  return {flags.cpu, flags.onCUDA ? std::optional(flags.cuda) : std::nullopt,
          flags.fuse, flags.raise};
}

static bool emit(const Flags &flags, FuncOp function) {
  Reporter reporter(Reporter::Format::Code, 1);
  reporter.start(function.getName());
  if (Expected<std::string> code =
          printFunction(function, getOptions(flags), *flags.emit))
    reporter.printCode(*code, flags.getCommentMarker());
  else
    reporter.fail(code.takeError());
  return reporter.finish();
}

static Expected<bool> compileAndRun(const Flags &flags, FuncOp function,
                                    ArrayRef<NpyArray> inputs,
                                    FunctionHost &host) {
  Reporter reporter(
      flags.json ? Reporter::Format::JSON : Reporter::Format::Text, 1);
  reporter.start(function.getName());
  auto fail = [&](Error error) {
    reporter.fail(std::move(error));
    return reporter.finish();
  };
  std::unique_ptr<JITFunction> compiled;
  Expected<double> compileSeconds = timeRepeats(1, [&] {
    return JITFunction::compile(function, getOptions(flags)).moveInto(compiled);
  });
  if (!compileSeconds)
    return fail(compileSeconds.takeError());
  if (!flags.outputs.empty())
    if (Error error = checkCount("--output", flags.outputs,
                                 listOutputs(compiled->getDescriptor())))
      return error;

  Runner runner(*compiled, host);
  Expected<std::vector<NpyArray>> outputs = runner.run(inputs);
  if (!outputs)
    return fail(outputs.takeError());
  std::optional<Timing> timing;
  if (flags.bench) {
    if (Error error = runner.benchmark().moveInto(timing))
      return fail(std::move(error));
    timing->compileSeconds = *compileSeconds;
  }
  if (Error error = writeOutputs(flags.outputs, *outputs))
    return error;
  reporter.pass(timing, {});
  return reporter.finish();
}

Expected<bool> ccv::runFunction(const Flags &flags) {
  if (Error error = checkKeepsFiles(flags))
    return error;
  SourceFile source(flags.paths.front());
  if (Error error = source.read(flags.onCUDA))
    return error;
  Expected<FuncOp> function = selectFunction(source, flags.function);
  if (!function)
    return function.takeError();
  if (flags.emit)
    return emit(flags, *function);

  Expected<FunctionDescriptor> descriptor = describeFunction(*function);
  if (!descriptor)
    return descriptor.takeError();
  Expected<std::vector<NpyArray>> inputs =
      readInputs(flags.inputs, descriptor->arguments);
  if (!inputs)
    return inputs.takeError();
  Expected<std::unique_ptr<FunctionHost>> host =
      flags.onCUDA ? createCUDAHost() : createCPUHost(flags.threads);
  if (!host)
    return host.takeError();
  return compileAndRun(flags, *function, *inputs, **host);
}
