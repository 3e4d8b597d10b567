#pragma once

#include <rdma/fi_eq.h>

namespace sluice::ofi {

// No call of Sluice's ends later, so an event queue holds only what the application writes to it.
int open_event_queue(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** result, void* context);

}  // namespace sluice::ofi
