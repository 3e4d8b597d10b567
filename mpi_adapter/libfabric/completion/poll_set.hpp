#pragma once

#include <rdma/fi_domain.h>

namespace sluice::ofi {

// A poll set names those of its completion queues and counters that have something new.
int open_poll_set(fid_domain* domain, fi_poll_attr* attributes, fid_poll** result);

}  // namespace sluice::ofi
