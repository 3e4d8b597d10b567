#pragma once

#include <rdma/fi_atomic.h>

namespace sluice::ofi {

fi_ops_atomic* atomic_operations();

int query_atomic(fid_domain* domain, fi_datatype type, fi_op op, fi_atomic_attr* attributes, uint64_t flags);

}  // namespace sluice::ofi
