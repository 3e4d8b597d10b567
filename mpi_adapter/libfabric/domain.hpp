#pragma once

#include <rdma/fi_domain.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include "mpi_adapter/libfabric/shared_stack.hpp"
#include "mpi_adapter/loaded_mpi.hpp"
#include "stack/endpoint/progress_lock.hpp"
#include "stack/message/one_sided/regions.hpp"

namespace sluice::ofi {

// Version 1.5 made the memory mode a set of bits, and lengthened structures that the caller allocates.
inline constexpr uint32_t kFirstModernApi = FI_VERSION(1, 5);

// What decides whether an object may be closed.
class Closable {
 public:
  // Keeps an object from being closed while another one needs it.
  class Use {
   public:
    explicit Use(Closable& object) : object_(object) { ++object_.users_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { --object_.users_; }

   private:
    Closable& object_;
  };

  bool in_use() const { return users_ != 0; }
  // True in a forked child.
  bool is_inherited() const { return getpid() != opener_; }

 private:
  std::atomic<int> users_ = 0;
  pid_t opener_ = getpid();
};

class Fabric : public fid_fabric, public Closable {
 public:
  using Handle = fid_fabric;
  explicit Fabric(void* context);
};

// Its one lock guards all its endpoints, address vectors, completion queues, counters and regions.
//
// Open MPI opens an endpoint for messages and another for windows, perhaps in two domains, while a bypass
// driver gives a rank only one. So its domains share their lock and regions, and those two endpoints a stack.
class Domain : public fid_domain, public Closable {
 public:
  using Handle = fid_domain;
  Domain(Fabric& fabric, void* context);

  // The library that opened the domain.
  const LoadedMpi& mpi() const { return mpi_; }
  ProgressLock& lock() { return state_->lock; }
  Regions& regions() { return state_->regions; }
  bool has_old_caller() const { return has_old_caller_; }

  // Open MPI's stack if `role` is free in it, or else a new one. Do not hold the lock. Throws Error.
  std::shared_ptr<SharedStack> stack_for(SharedStack::Role role, const Settings& settings);

 private:
  struct State {
    ProgressLock lock;
    Regions regions;
    std::weak_ptr<SharedStack> stack;
  };

  static std::shared_ptr<State> state_for(const LoadedMpi& mpi);

  Use fabric_;
  bool has_old_caller_;
  LoadedMpi mpi_ = LoadedMpi::of_caller();
  std::shared_ptr<State> state_ = state_for(mpi_);
};

int open_fabric(fi_fabric_attr* attributes, fid_fabric** result, void* context);

}  // namespace sluice::ofi
