// Atomic operations on a peer's registered memory. libfabric has three families of them, each with its own
// operators: plain ones, those that fetch (FI_FETCH_ATOMIC) and those that compare (FI_COMPARE_ATOMIC).

#include "mpi_adapter/libfabric/transfer/atomic.hpp"

#include <array>

#include "mpi_adapter/libfabric/transfer/transfer.hpp"

namespace sluice::ofi {
namespace {

constexpr uint64_t kPlain = 0;

// In the order of fi_datatype and of fi_op.
constexpr std::array kDatatypes{Datatype::kInt8,  Datatype::kUint8,  Datatype::kInt16, Datatype::kUint16,
                                Datatype::kInt32, Datatype::kUint32, Datatype::kInt64, Datatype::kUint64,
                                Datatype::kFloat, Datatype::kDouble};
constexpr std::array kOperators{Operator::kMin,
                                Operator::kMax,
                                Operator::kSum,
                                Operator::kProduct,
                                Operator::kLogicalOr,
                                Operator::kLogicalAnd,
                                Operator::kBitOr,
                                Operator::kBitAnd,
                                Operator::kLogicalXor,
                                Operator::kBitXor,
                                Operator::kRead,
                                Operator::kWrite,
                                Operator::kSwapIfEqual,
                                Operator::kSwapIfUnequal,
                                Operator::kSwapIfLessOrEqual,
                                Operator::kSwapIfLess,
                                Operator::kSwapIfGreaterOrEqual,
                                Operator::kSwapIfGreater,
                                Operator::kSwapMasked};
static_assert(kDatatypes.size() == FI_DOUBLE + 1 && kOperators.size() == FI_MSWAP + 1);

// 0 if the three do not go together.
size_t size_in_family(uint64_t family, size_t type, size_t op) {
  if (type >= kDatatypes.size() || op >= kOperators.size()) return 0;
  if (compares(kOperators[op]) != (family == FI_COMPARE_ATOMIC)) return 0;
  if (op == FI_ATOMIC_READ && family != FI_FETCH_ATOMIC) return 0;
  return element_size(kDatatypes[type], kOperators[op]);
}

template <uint64_t kFamily>
int is_valid(fid_ep* /*handle*/, fi_datatype type, fi_op op, size_t* count) {
  fi_atomic_attr attributes{};
  const int result = query_atomic(nullptr, type, op, &attributes, kFamily);
  if (result == 0) *count = attributes.count;
  return result;
}

// Every call comes down to this. Lists that its family does not have are empty.
struct Call {
  uint64_t family;
  fi_datatype type;
  fi_op op;
  fi_addr_t peer;
  fi_rma_ioc target;
  void* context;
  std::span<const fi_ioc> operands;
  std::span<const fi_ioc> results;
  std::span<const fi_ioc> compared;
};

ssize_t start(fid_ep* handle, const Call& call, uint64_t flags) {
  const size_t element = size_in_family(call.family, call.type, call.op);
  if (element == 0) return -FI_EOPNOTSUPP;
  const bool fetches = call.family != kPlain;
  const bool has_operand = call.op != FI_ATOMIC_READ;
  const bool has_compare = call.family == FI_COMPARE_ATOMIC;
  if ((has_operand && call.operands.size() != 1) || (fetches && call.results.size() != 1) ||
      (has_compare && call.compared.size() != 1)) {
    return refuse_list();
  }
  const size_t count = (has_operand ? call.operands : call.results)[0].count;
  if (count > kMaxAtomicSize / element) {
    return refuse(FI_EMSGSIZE, "an atomic has more elements than fi_query_atomic allows; split it");
  }
  if (call.target.count < count || (fetches && call.results[0].count < count) ||
      (has_compare && call.compared[0].count < count)) {
    return refuse(FI_EINVAL, "an atomic's buffers differ in their counts; match them");
  }
  const auto buffer = [&](bool used, std::span<const fi_ioc> list) {
    return used ? writable(list[0].addr, count * element) : MutableBytes{};
  };
  const Access access{.kind = Access::Kind::kAtomic,
                      .key = call.target.key,
                      .address = call.target.addr,
                      .source = buffer(has_operand, call.operands),
                      .compare = buffer(has_compare, call.compared),
                      .result = buffer(fetches, call.results),
                      .op = kOperators[call.op],
                      .datatype = kDatatypes[call.type],
                      .ticket = {call.context, flags | FI_ATOMIC | (fetches ? FI_READ : FI_WRITE)}};
  return guarded([&] { return endpoint_of(handle).access(access, call.peer); });
}

// For the calls that take no flags.
ssize_t start(fid_ep* handle, const Call& call) {
  const Endpoint& endpoint = endpoint_of(handle);
  return start(handle, call, endpoint.access_flags(endpoint.send_flags()));
}

ssize_t start(fid_ep* handle, uint64_t family, const fi_msg_atomic& message, std::span<const fi_ioc> results,
              std::span<const fi_ioc> compared, uint64_t flags) {
  if ((flags & ~kTransmitFlags) != 0) return -FI_EBADFLAGS;
  if (message.rma_iov_count != 1) return refuse_list();
  const Call call{family,
                  message.datatype,
                  message.op,
                  message.addr,
                  *message.rma_iov,
                  message.context,
                  {message.msg_iov, message.iov_count},
                  results,
                  compared};
  return start(handle, call, endpoint_of(handle).access_flags(flags));
}

fi_ioc elements(const void* buffer, size_t count) { return {const_cast<void*>(buffer), count}; }

// The calls that name no count for the target take as many elements as they need.
Call call_at(uint64_t family, fi_addr_t to, uint64_t address, uint64_t key, fi_datatype type, fi_op op,
             void* context, std::span<const fi_ioc> operands, std::span<const fi_ioc> results = {},
             std::span<const fi_ioc> compared = {}) {
  return {family, type, op, to, {address, kMaxAtomicSize, key}, context, operands, results, compared};
}

ssize_t writev(fid_ep* handle, const fi_ioc* operands, void** /*regions*/, size_t count, fi_addr_t to,
               uint64_t address, uint64_t key, fi_datatype type, fi_op op, void* context) {
  return start(handle, call_at(kPlain, to, address, key, type, op, context, {operands, count}));
}

ssize_t write(fid_ep* handle, const void* operand, size_t count, void* /*region*/, fi_addr_t to,
              uint64_t address, uint64_t key, fi_datatype type, fi_op op, void* context) {
  const fi_ioc operands = elements(operand, count);
  return writev(handle, &operands, nullptr, 1, to, address, key, type, op, context);
}

ssize_t writemsg(fid_ep* handle, const fi_msg_atomic* message, uint64_t flags) {
  return start(handle, kPlain, *message, {}, {}, flags);
}

ssize_t inject(fid_ep* handle, const void* operand, size_t count, fi_addr_t to, uint64_t address,
               uint64_t key, fi_datatype type, fi_op op) {
  const fi_ioc operands = elements(operand, count);
  return start(handle, call_at(kPlain, to, address, key, type, op, nullptr, {&operands, 1}), FI_INJECT);
}

ssize_t fetchv(fid_ep* handle, const fi_ioc* operands, void** /*regions*/, size_t count, fi_ioc* results,
               void** /*result_regions*/, size_t result_count, fi_addr_t to, uint64_t address, uint64_t key,
               fi_datatype type, fi_op op, void* context) {
  return start(handle, call_at(FI_FETCH_ATOMIC, to, address, key, type, op, context, {operands, count},
                               {results, result_count}));
}

ssize_t fetch(fid_ep* handle, const void* operand, size_t count, void* /*region*/, void* result,
              void* /*result_region*/, fi_addr_t to, uint64_t address, uint64_t key, fi_datatype type,
              fi_op op, void* context) {
  const fi_ioc operands = elements(operand, count);
  fi_ioc results{result, count};
  return fetchv(handle, &operands, nullptr, 1, &results, nullptr, 1, to, address, key, type, op, context);
}

ssize_t fetchmsg(fid_ep* handle, const fi_msg_atomic* message, fi_ioc* results, void** /*result_regions*/,
                 size_t result_count, uint64_t flags) {
  return start(handle, FI_FETCH_ATOMIC, *message, {results, result_count}, {}, flags);
}

ssize_t comparev(fid_ep* handle, const fi_ioc* operands, void** /*regions*/, size_t count,
                 const fi_ioc* compared, void** /*compared_regions*/, size_t compared_count, fi_ioc* results,
                 void** /*result_regions*/, size_t result_count, fi_addr_t to, uint64_t address, uint64_t key,
                 fi_datatype type, fi_op op, void* context) {
  return start(handle, call_at(FI_COMPARE_ATOMIC, to, address, key, type, op, context, {operands, count},
                               {results, result_count}, {compared, compared_count}));
}

ssize_t compare(fid_ep* handle, const void* operand, size_t count, void* /*region*/, const void* expected,
                void* /*expected_region*/, void* result, void* /*result_region*/, fi_addr_t to,
                uint64_t address, uint64_t key, fi_datatype type, fi_op op, void* context) {
  const fi_ioc operands = elements(operand, count);
  const fi_ioc compared = elements(expected, count);
  fi_ioc results{result, count};
  return comparev(handle, &operands, nullptr, 1, &compared, nullptr, 1, &results, nullptr, 1, to, address,
                  key, type, op, context);
}

ssize_t comparemsg(fid_ep* handle, const fi_msg_atomic* message, const fi_ioc* compared,
                   void** /*compared_regions*/, size_t compared_count, fi_ioc* results,
                   void** /*result_regions*/, size_t result_count, uint64_t flags) {
  return start(handle, FI_COMPARE_ATOMIC, *message, {results, result_count}, {compared, compared_count},
               flags);
}

constinit fi_ops_atomic operations{.size = sizeof(fi_ops_atomic),
                                   .write = write,
                                   .writev = writev,
                                   .writemsg = writemsg,
                                   .inject = inject,
                                   .readwrite = fetch,
                                   .readwritev = fetchv,
                                   .readwritemsg = fetchmsg,
                                   .compwrite = compare,
                                   .compwritev = comparev,
                                   .compwritemsg = comparemsg,
                                   .writevalid = is_valid<kPlain>,
                                   .readwritevalid = is_valid<FI_FETCH_ATOMIC>,
                                   .compwritevalid = is_valid<FI_COMPARE_ATOMIC>};

}  // namespace

fi_ops_atomic* atomic_operations() { return &operations; }

int query_atomic(fid_domain* /*domain*/, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 uint64_t flags) {
  if ((flags & FI_TAGGED) != 0) return -FI_EOPNOTSUPP;
  if (flags != kPlain && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) return -FI_EBADFLAGS;
  const size_t element = size_in_family(flags, type, op);
  if (element == 0) return -FI_EOPNOTSUPP;
  *attributes = {.count = kMaxAtomicSize / element, .size = element};
  return 0;
}

}  // namespace sluice::ofi
