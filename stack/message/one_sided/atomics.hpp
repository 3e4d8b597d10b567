#pragma once

#include "base/bytes.hpp"
#include "sluice/types.hpp"

namespace sluice {

inline bool compares(Operator op) { return op >= Operator::kSwapIfEqual; }

// 0 if the two do not go together.
size_t element_size(Datatype type, Operator op);

// Element by element. Integers wrap. Operands that the operator does not take may be null.
void apply(Datatype type, Operator op, MutableBytes target, const std::byte* operand,
           const std::byte* compare);

}  // namespace sluice
