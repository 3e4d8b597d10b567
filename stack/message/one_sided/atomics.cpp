#include "stack/message/one_sided/atomics.hpp"

#include <algorithm>

namespace sluice {
namespace {

// Calls visit with a value of the type.
template <class Visit>
void with_type(Datatype type, Visit visit) {
  switch (type) {
    case Datatype::kInt8: return visit(int8_t{});
    case Datatype::kUint8: return visit(uint8_t{});
    case Datatype::kInt16: return visit(int16_t{});
    case Datatype::kUint16: return visit(uint16_t{});
    case Datatype::kInt32: return visit(int32_t{});
    case Datatype::kUint32: return visit(uint32_t{});
    case Datatype::kInt64: return visit(int64_t{});
    case Datatype::kUint64: return visit(uint64_t{});
    case Datatype::kFloat: return visit(float{});
    case Datatype::kDouble: return visit(double{});
  }
}

bool works_on_bits(Operator op) {
  return op == Operator::kBitOr || op == Operator::kBitAnd || op == Operator::kBitXor ||
         op == Operator::kSwapMasked;
}

uint64_t combine_bits(Operator op, uint64_t target, uint64_t operand, uint64_t mask) {
  if (op == Operator::kSwapMasked) return (operand & mask) | (target & ~mask);
  return op == Operator::kBitOr    ? target | operand
         : op == Operator::kBitAnd ? target & operand
                                   : target ^ operand;
}

template <class T>
T combine(Operator op, T target, T operand, T compare) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto wide = [](T value) {
    return static_cast<Wrapping>(value);
  };  // NOLINT(bugprone-signed-char-misuse)
  switch (op) {
    case Operator::kWrite: return operand;
    case Operator::kMin: return std::min(target, operand);
    case Operator::kMax: return std::max(target, operand);
    case Operator::kSum: return static_cast<T>(wide(target) + wide(operand));
    case Operator::kProduct: return static_cast<T>(wide(target) * wide(operand));
    case Operator::kLogicalOr: return target != 0 || operand != 0;
    case Operator::kLogicalAnd: return target != 0 && operand != 0;
    case Operator::kLogicalXor: return (target != 0) != (operand != 0);
    case Operator::kSwapIfEqual: return compare == target ? operand : target;
    case Operator::kSwapIfUnequal: return compare != target ? operand : target;
    case Operator::kSwapIfLessOrEqual: return compare <= target ? operand : target;
    case Operator::kSwapIfLess: return compare < target ? operand : target;
    case Operator::kSwapIfGreaterOrEqual: return compare >= target ? operand : target;
    case Operator::kSwapIfGreater: return compare > target ? operand : target;
    default:
      if constexpr (std::is_integral_v<T>)
        return static_cast<T>(combine_bits(op, wide(target), wide(operand), wide(compare)));
      return target;
  }
}

}  // namespace

size_t element_size(Datatype type, Operator op) {
  size_t size = 0;
  with_type(type, [&]<class T>(T) {
    if (op <= Operator::kSwapMasked && (std::is_integral_v<T> || !works_on_bits(op))) size = sizeof(T);
  });
  return size;
}

void apply(Datatype type, Operator op, MutableBytes target, const std::byte* operand,
           const std::byte* compare) {
  if (op == Operator::kRead) return;
  with_type(type, [&]<class T>(T) {
    for (size_t at = 0; at < target.size(); at += sizeof(T)) {
      const T before = load<T>(&target[at]);
      const T after = combine(op, before, load<T>(operand + at), compares(op) ? load<T>(compare + at) : T{});
      // A swap that fails must not undo what the application has just stored.
      if (!std::ranges::equal(bytes_of(after), bytes_of(before))) store(&target[at], after);
    }
  });
}

}  // namespace sluice
