//===- DeviceCall.cpp - The operands of a call, on a GPU ------------------===//

#include "DeviceCall.h"
#include "Backend.h"
#include "HostArray.h"

using namespace ccv;
using namespace ccv::cuda;

Status DeviceCall::upload(const Call &host) {
  call = host;
  for (Operand operand : allOperands) {
    llvm::ArrayRef<char> bytes = getBytes(host, operand);
    if (bytes.empty())
      continue;
    void *&data = call.buffers[operand]->data;
    const Operand *twin = llvm::find_if(allOperands, [&](Operand other) {
      return memory[other] && host.buffers[other]->data == data;
    });
    if (twin != allOperands.end()) {
      data = call.buffers[*twin]->data;
      continue;
    }
    // The copy is as misaligned as the original.
    size_t skew = reinterpret_cast<uintptr_t>(data) % HostArray::alignment;
    Pointer &base = memory[operand].emplace().handle;
    CCV_TRY(getDriver().cuMemAlloc(&base, skew + bytes.size()));
    Pointer pointer = base + skew;
    CCV_TRY(getDriver().cuMemcpyHtoD(pointer, bytes.data(), bytes.size()));
    data = reinterpret_cast<void *>(pointer);
  }
  return Status::success();
}

Status DeviceCall::download(const Call &host) const {
  for (Operand operand : allOperands)
    if (auto bytes = getBytes(host, operand);
        isOutput(operand) && !bytes.empty())
      CCV_TRY(getDriver().cuMemcpyDtoH(bytes.data(), getPointer(operand),
                                       bytes.size()));
  return Status::success();
}

Status DeviceCall::readOutputs(std::string &bytes) const {
  Call host = call;
  for (Operand operand : allOperands)
    if (isOutput(operand))
      bytes.append(getBytes(call, operand).size(), '\0');
  char *next = bytes.data();
  for (Operand operand : allOperands)
    if (isOutput(operand) && host.buffers[operand]) {
      host.buffers[operand]->data = next;
      next += getBytes(call, operand).size();
    }
  return download(host);
}
