//===- Tools.h - The main function of each tool -----------------*- C++ -*-===//
//
// They have names of their own, so that the Python wheel can hold all three in
// one library, with one copy of LLVM.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_TOOLS_SUPPORT_TOOLS_H
#define CCV_TOOLS_SUPPORT_TOOLS_H

extern "C" {
int ccvCompileMain(int argc, char **argv);
int ccvOptMain(int argc, char **argv);
int ccvRunMain(int argc, char **argv);
}

#endif // CCV_TOOLS_SUPPORT_TOOLS_H
