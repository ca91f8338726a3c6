//===- FlagTable.h - The table of one tool's flags --------------*- C++ -*-===//
//
// For the one file of a tool that reads its Flags.td.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_TOOLS_SUPPORT_FLAGTABLE_H
#define CCV_TOOLS_SUPPORT_FLAGTABLE_H

#include "Support/CommandLine.h"

// NOLINTBEGIN(misc-anonymous-namespace-in-header)
namespace {

using namespace llvm::opt;

enum OptionID : uint8_t {
  OPT_INVALID = 0,
#define OPTION(...) LLVM_MAKE_OPT_ID(__VA_ARGS__),
#include "Flags.inc"
#undef OPTION
};

#define OPTTABLE_STR_TABLE_CODE
#define OPTTABLE_PREFIXES_TABLE_CODE
#include "Flags.inc"
#undef OPTTABLE_STR_TABLE_CODE
#undef OPTTABLE_PREFIXES_TABLE_CODE

constexpr OptTable::Info optionInfos[] = {
#define OPTION(...) LLVM_CONSTRUCT_OPT_INFO(__VA_ARGS__),
#include "Flags.inc"
#undef OPTION
};

struct FlagTable : GenericOptTable {
  FlagTable()
      : GenericOptTable(OptionStrTable, OptionPrefixesTable, optionInfos) {
    setDashDashParsing(true);
  }
};

} // namespace
// NOLINTEND(misc-anonymous-namespace-in-header)

#endif // CCV_TOOLS_SUPPORT_FLAGTABLE_H
