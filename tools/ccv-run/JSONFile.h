//===- JSONFile.h - JSON as people save it ----------------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_JSONFILE_H
#define CCV_TOOLS_CCV_RUN_JSONFILE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <nlohmann/json_fwd.hpp>

namespace ccv {

/// An error starts "path: ".
llvm::Expected<std::string> readTextFile(llvm::StringRef path);

/// Beyond the standard, it accepts a byte-order mark, UTF-16, and the bare NaN,
/// Infinity and -Infinity that Python writes, which become strings. It refuses
/// a duplicate key. An error starts "path:line:column: ".
llvm::Expected<nlohmann::json> parseJSON(llvm::StringRef text,
                                         llvm::StringRef path);

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_JSONFILE_H
