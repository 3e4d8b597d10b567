#pragma once

#include "base/bytes.hpp"

namespace sluice {

// The values of both go on the wire.
enum class Datatype : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat,
  kDouble
};

enum class Operator : uint8_t {
  kRead,
  kWrite,
  kMin,
  kMax,
  kSum,
  kProduct,
  kLogicalOr,
  kLogicalAnd,
  kLogicalXor,
  kBitOr,
  kBitAnd,
  kBitXor,
  // These take a second operand, and write where "that operand OP the target" holds.
  kSwapIfEqual,
  kSwapIfUnequal,
  kSwapIfLessOrEqual,
  kSwapIfLess,
  kSwapIfGreaterOrEqual,
  kSwapIfGreater,
  kSwapMasked,  // writes the bits that are set in the second operand
};

// Of the target of one atomic operation.
inline constexpr size_t kMaxAtomicSize = 4096;

inline bool compares(Operator op) { return op >= Operator::kSwapIfEqual; }

// 0 if the two do not go together.
size_t element_size(Datatype type, Operator op);

// Element by element. Integers wrap. Operands that the operator does not take may be null.
void apply(Datatype type, Operator op, MutableBytes target, const std::byte* operand,
           const std::byte* compare);

}  // namespace sluice
