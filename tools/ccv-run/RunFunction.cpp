//===- RunFunction.cpp - Run a function of an .mlir file ------------------===//

#include "RunFunction.h"
#include "Npy.h"
#include "PlainCopy.h"
#include "Reporter.h"
#include "Runner.h"
#include "Support/Files.h"
#include "Support/SourceFile.h"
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

static SmallVector<Parameter> listOutputs(const Signature &signature) {
  SmallVector<Parameter> outputs = to_vector(signature.results);
  append_range(outputs,
               make_filter_range(signature.arguments, isWrittenMemRef));
  return outputs;
}

namespace {

/// The arrays of one call. Scalars stay on the host.
class FunctionCall {
public:
  FunctionCall(const Runner &runner, const Engine::Lease &function)
      : engine(*runner.engine), device(*runner.device), function(function),
        signature(function.getKernel().getDescriptor().signature),
        results(signature.results.size()) {}

  /// Runs the function once, and returns its outputs.
  Expected<std::vector<NpyArray>> run(ArrayRef<NpyArray> inputs) {
    for (auto [argument, input] : zip_equal(signature.arguments, inputs))
      if (Error error = upload(argument, arguments.emplace_back(input.tensor)))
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
    Expected<TimedFn> copy = recordPlainCopy(divideCeil(bytes, 2), device);
    if (!copy)
      return copy.takeError();
    auto callAndFree = [&] {
      Error error = call();
      return error ? std::move(error) : freeResults();
    };
    // A graph cannot capture every function.
    auto time = [&](int64_t repeats) {
      return device.time(
          [&] { return timeRepeats(repeats, callAndFree).takeError(); });
    };
    return timeBeside(time, *copy, function.getSeconds());
  }

private:
  bool isOnGPU(const Parameter &parameter) const {
    return !device.isHost() && parameter.kind != Parameter::Kind::Scalar;
  }

  Error upload(const Parameter &parameter, CcvTensor &tensor) {
    if (!isOnGPU(parameter))
      return Error::success();
    if (Error error =
            device.allocate(countBytes(tensor)).moveInto(memory.emplace_back()))
      return error;
    void *copy = memory.back().get();
    return device.copy(copy, std::exchange(tensor.data, copy),
                       countBytes(tensor));
  }

  Error call() {
    const Executor &executor = device.getExecutor();
    CcvFunctionCall call = {sizeof(call),
                            arguments.data(),
                            static_cast<int64_t>(arguments.size()),
                            results.data(),
                            static_cast<int64_t>(results.size()),
                            executor.numThreads};
    call.stream = executor.stream;
    return engine.run(function, call);
  }

  Error download(std::vector<NpyArray> &outputs) const {
    if (Error error = engine.checkStatus())
      return error;
    std::vector<CcvTensor> tensors = results;
    for (auto [argument, tensor] : zip_equal(signature.arguments, arguments))
      if (isWrittenMemRef(argument))
        tensors.push_back(tensor);
    Device host;
    for (auto [output, tensor] : zip_equal(listOutputs(signature), tensors)) {
      if (Error error =
              NpyArray::allocate(tensor).moveInto(outputs.emplace_back()))
        return error;
      if (Error error = (isOnGPU(output) ? device : host)
                            .copy(outputs.back().tensor.data, tensor.data,
                                  countBytes(tensor)))
        return error;
    }
    return Error::success();
  }

  Error freeResults() const {
    for (auto [result, tensor] : zip_equal(signature.results, results))
      if (!isOnGPU(result))
        std::free(tensor.data);
      else if (Error error = toError(cuda::getDriver().cuMemFreeAsync(
                   reinterpret_cast<cuda::Pointer>(tensor.data),
                   device.getExecutor().stream)))
        return error;
    return Error::success();
  }

  Engine &engine;
  Device &device;
  const Engine::Lease &function;
  const Signature &signature;
  std::vector<CcvTensor> arguments, results;
  std::vector<std::shared_ptr<char>> memory;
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

static Expected<bool> compileAndRun(const Flags &flags, const Source &source,
                                    Reporter &reporter) {
  auto fail = [&](Error error) {
    reporter.fail(std::move(error));
    return reporter.finish();
  };
  if (flags.emit) {
    Expected<std::string> code =
        print(source.clone(), flags.compile, *flags.emit);
    if (!code)
      return fail(code.takeError());
    reporter.printCode(*code, flags.getCommentMarker());
    return reporter.finish();
  }

  Expected<std::vector<NpyArray>> inputs =
      readInputs(flags.inputs, source.descriptor.signature.arguments);
  if (!inputs)
    return inputs.takeError();
  Expected<Runner> runner = Runner::create(flags);
  if (!runner)
    return runner.takeError();
  Expected<Engine::Lease> function = runner->engine->prepare(source);
  if (!function)
    return fail(function.takeError());
  if (!flags.outputs.empty())
    if (Error error = checkCount(
            "--output", flags.outputs,
            listOutputs(function->getKernel().getDescriptor().signature)))
      return error;

  FunctionCall call(*runner, *function);
  Expected<std::vector<NpyArray>> outputs = call.run(*inputs);
  if (!outputs)
    return fail(outputs.takeError());
  std::optional<Timing> timing;
  if (flags.bench)
    if (Error error = call.benchmark().moveInto(timing))
      return fail(std::move(error));
  if (Error error = writeOutputs(flags.outputs, *outputs))
    return error;
  reporter.pass(timing, {});
  return reporter.finish();
}

Expected<bool> ccv::runFunction(const Flags &flags) {
  if (Error error = checkKeepsFiles(flags))
    return error;
  SourceFile file(flags.paths.front());
  if (Error error = file.read(flags.compile.gpu.has_value()))
    return error;
  Expected<FuncOp> function = selectFunction(file, flags.function);
  if (!function)
    return function.takeError();
  Expected<Source> source = Source::fromFunction(*function);
  if (!source)
    return source.takeError();

  Reporter::Format format =
      flags.json ? Reporter::Format::JSON : Reporter::Format::Text;
  Reporter reporter(flags.emit ? Reporter::Format::Code : format, 1);
  reporter.start(function->getName());
  return compileAndRun(flags, *source, reporter);
}
