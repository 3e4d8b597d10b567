#pragma once

#include <cstdint>

namespace sluice {

// Every counter of an endpoint, under its name in the stats file. docs/reference/counters.md says what each
// means.
#define SLUICE_COUNTERS(X) \
  X(tx_frames)             \
  X(rx_frames)             \
  X(tx_bytes)              \
  X(rx_bytes)              \
  X(tx_messages)           \
  X(rx_messages)           \
  X(one_sided_operations)  \
  X(self_messages)         \
  X(shm_messages)          \
  X(shm_single_copy_bytes) \
  X(unexpected_messages)   \
  X(credit_stalls)         \
  X(retransmits)           \
  X(needless_retransmits)  \
  X(tail_probes)           \
  X(heartbeats)            \
  X(window_cuts)           \
  X(window_drains)         \
  X(ecn_marks)             \
  X(mtu_probes)            \
  X(mtu_black_holes)       \
  X(path_probes)           \
  X(path_failures)         \
  X(port_changes)          \
  X(handshake_repeats)     \
  X(peers_lost)            \
  X(keeper_polls)          \
  X(drop_crc)              \
  X(drop_auth)             \
  X(drop_replay)           \
  X(drop_malformed)        \
  X(drop_foreign)          \
  X(drop_closed)           \
  X(drop_unresolved)       \
  X(drop_tx)               \
  X(drop_rx_overflow)      \
  X(fault_loss)            \
  X(fault_corrupt)         \
  X(fault_duplicate)       \
  X(fault_reorder)

struct Counters {
#define SLUICE_DECLARE(name) uint64_t name = 0;
  SLUICE_COUNTERS(SLUICE_DECLARE)
#undef SLUICE_DECLARE

  Counters& operator+=(const Counters& other) {
#define SLUICE_ADD(name) name += other.name;
    SLUICE_COUNTERS(SLUICE_ADD)
#undef SLUICE_ADD
    return *this;
  }

  // Calls visit(name, value) for each counter.
  template <class Visit>
  void for_each(Visit visit) const {
#define SLUICE_VISIT(name) visit(#name, name);
    SLUICE_COUNTERS(SLUICE_VISIT)
#undef SLUICE_VISIT
  }
};

}  // namespace sluice
