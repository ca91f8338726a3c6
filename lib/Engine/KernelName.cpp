//===- KernelName.cpp - What a precompiled kernel may be called -----------===//

#include "KernelName.h"

#include "llvm/Support/Regex.h"

using namespace llvm;

/// Those of C23, and of GNU C, which compilers take by default.
static constexpr StringLiteral keywords =
    "alignas|alignof|asm|auto|bool|break|case|char|const|constexpr|continue|"
    "default|do|double|else|enum|extern|false|float|for|goto|if|inline|int|"
    "long|nullptr|register|restrict|return|short|signed|sizeof|static|"
    "static_assert|struct|switch|thread_local|true|typedef|typeof|"
    "typeof_unqual|union|unsigned|void|volatile|while|"
    "_(Alignas|Alignof|Atomic|BitInt|Bool|Complex|Decimal(32|64|128)|Generic|"
    "Imaginary|Noreturn|Pragma|Static_assert|Thread_local)";

/// What <stddef.h>, <stdint.h> and the compiler define.
static constexpr StringLiteral standardNames =
    "(max_align|nullptr|ptrdiff|size|wchar)_t|NULL|offsetof|linux|unix|"
    "u?int((_least|_fast)?(8|16|32|64)|max|ptr)_t|"
    "U?INT((_LEAST|_FAST)?(8|16|32|64)|MAX|PTR)_(C|MAX|MIN|WIDTH)|"
    "(PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|WINT)_(MAX|MIN|WIDTH)";

/// What ccv-c/ defines, but for its functions. A test holds this to it.
static constexpr StringLiteral ownNames =
    "CCV_(CALL_INIT|C_ENGINE_H|C_FUNCTION_H|C_TYPES_H)|"
    "Ccv(Absent|Array|BF16|Bool|Call|CommitState|CPU|CUDA|Engine|EngineOptions|"
    "F16|F32|Failure|I32|InvalidType|InvalidValue|LoadedKernel|Message|Op|"
    "OpOfOperands|OutOfMemory|ParallelFor|PooledCausalConv|Statistics|Status|"
    "F64|FunctionCall|I8|I16|I64|LoadedFunction|MaxRank|Tensor|"
    "Success|Target|Task|TextSink|Tuning|Type|Unavailable|VarlenCausalConv("
    "Grad)?)";

Error ccv::checkKernelName(StringRef name) {
  auto matches = [&](StringRef pattern) {
    return Regex(("^(" + pattern + ")$").str()).match(name);
  };
  auto refuse = [&](StringRef why) {
    return createStringError("'" + name + "' cannot name a kernel: " + why);
  };
  if (!matches("[A-Za-z_][A-Za-z0-9_]*") || name.starts_with("ccv"))
    return refuse("expected a C identifier that does not start with ccv");
  if (name == "main")
    return createStringError("'main' cannot name a function of a C library, so "
                             "give another with --name");
  if (matches(keywords))
    return refuse("it is a keyword of C");
  if (matches(standardNames) || matches(ownNames))
    return refuse("the header already has that name");
  return Error::success();
}
