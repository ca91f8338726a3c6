//===- Builders.h - The bodies of the ops' builders -------------*- C++ -*-===//

#ifndef CCV_LIB_DIALECT_IR_BUILDERS_H
#define CCV_LIB_DIALECT_IR_BUILDERS_H

#include "ccv/Dialect/IR/CCVOps.h"

namespace ccv {

constexpr size_t countGroups(OpKind kind) {
  size_t count = 0;
  for (Operand operand : allOperands)
    count += hasGroup(kind, operand) ? 1 : 0;
  return count;
}

/// Infers the results unless they are given.
template <typename OpT>
void addResults(mlir::OperationState &state,
                std::optional<mlir::TypeRange> results) {
  if (results)
    state.addTypes(*results);
  else
    std::ignore = OpT::inferReturnTypes(
        state.getContext(), state.location,
        {state.operands, nullptr,
         state.getOrAddProperties<typename OpT::Properties>()},
        state.types);
}

template <typename OpT>
void buildFromOperands(mlir::OperationState &state, mlir::ValueRange operands,
                       llvm::ArrayRef<mlir::NamedAttribute> attributes,
                       const typename OpT::Properties *given,
                       std::optional<mlir::TypeRange> results = std::nullopt) {
  state.addOperands(operands);
  state.addAttributes(attributes);
  auto &properties = state.getOrAddProperties<typename OpT::Properties>();
  if (given)
    properties = *given;
  for (mlir::NamedAttribute attribute : attributes)
    OpT::setInherentAttr(properties, attribute.getName(), attribute.getValue());
  addResults<OpT>(state, results);
}

/// `groups` are the first of the op's, and the others are empty.
template <typename OpT>
void buildFromGroups(mlir::OperationState &state,
                     llvm::ArrayRef<mlir::ValueRange> groups,
                     mlir::StringAttr activation, mlir::IntegerAttr dilation,
                     mlir::IntegerAttr capacity,
                     std::optional<mlir::TypeRange> results = std::nullopt) {
  auto &properties = state.getOrAddProperties<typename OpT::Properties>();
  static_assert(std::tuple_size_v<decltype(properties.operandSegmentSizes)> ==
                    countGroups(OpT::getKind()),
                "CCVOps.td and Operands.def disagree");
  for (auto [group, size] : llvm::zip(groups, properties.operandSegmentSizes)) {
    size = group.size();
    state.addOperands(group);
  }
  properties.activation = activation;
  properties.dilation = dilation;
  properties.state_update_capacity = capacity;
  addResults<OpT>(state, results);
}

/// `arrays` are the first of the op's operands, with nulls for the absent ones.
template <typename OpT>
void buildConvolution(mlir::OpBuilder &, mlir::OperationState &state,
                      llvm::ArrayRef<mlir::Value> arrays,
                      mlir::StringAttr activation, mlir::IntegerAttr dilation,
                      mlir::IntegerAttr capacity,
                      std::optional<mlir::TypeRange> results = std::nullopt) {
  llvm::SmallVector<mlir::ValueRange> groups;
  for (const mlir::Value &array : arrays)
    groups.emplace_back(llvm::ArrayRef(&array, array ? 1 : 0));
  buildFromGroups<OpT>(state, groups, activation, dilation, capacity, results);
}

template <typename OpT>
void buildConvolution(mlir::OpBuilder &b, mlir::OperationState &state,
                      llvm::ArrayRef<mlir::Value> arrays,
                      llvm::StringRef activation, int64_t dilation,
                      int64_t capacity,
                      std::optional<mlir::TypeRange> results = std::nullopt) {
  buildConvolution<OpT>(b, state, arrays, b.getStringAttr(activation),
                        b.getI64IntegerAttr(dilation),
                        b.getI64IntegerAttr(capacity), results);
}

} // namespace ccv

#endif // CCV_LIB_DIALECT_IR_BUILDERS_H
