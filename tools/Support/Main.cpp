//===- Main.cpp - The main function of any tool ---------------------------===//

#include "Tools.h"

int main(int argc, char **argv) { return CCV_TOOL_MAIN(argc, argv); }
