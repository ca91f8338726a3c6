//===- Options.td - What the tools' flags share ------------*- tablegen -*-===//
//
// llvm::cl will not do: a shared libLLVM has already claimed --threads.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_TOOLS_SUPPORT_OPTIONS_TD
#define CCV_TOOLS_SUPPORT_OPTIONS_TD

include "llvm/Option/OptParser.td"

class Switch<string name, string help> : Flag<["--", "-"], name>, HelpText<help>;

// Takes its value as `--name=value` or as `--name value`.
multiclass Valued<string name, string value, string help,
                  list<OptionFlag> flags = []> {
  def NAME : Joined<["--", "-"], name # "=">, MetaVarName<value>,
             HelpText<help>, Flags<flags>;
  def : Separate<["--", "-"], name>, Alias<!cast<Joined>(NAME)>,
        Flags<[HelpHidden]>;
}

def help : Switch<"help", "Print this text">;
def : Flag<["-"], "h">, Alias<help>, Flags<[HelpHidden]>;
def version : Switch<"version", "Print the version">;

#endif // CCV_TOOLS_SUPPORT_OPTIONS_TD
