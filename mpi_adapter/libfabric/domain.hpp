#pragma once

#include <rdma/fi_domain.h>
#include <unistd.h>

#include <atomic>

#include "mpi_adapter/loaded_mpi.hpp"
#include "stack/endpoint/progress_lock.hpp"
#include "stack/message/regions.hpp"

namespace sluice::ofi {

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
class Domain : public fid_domain, public Closable {
 public:
  using Handle = fid_domain;
  Domain(Fabric& fabric, void* context);

  // The library that opened the domain.
  const LoadedMpi& mpi() const { return mpi_; }
  ProgressLock& lock() { return lock_; }
  Regions& regions() { return regions_; }

 private:
  Use fabric_;
  LoadedMpi mpi_ = LoadedMpi::of_caller();
  ProgressLock lock_;
  Regions regions_;
};

int open_fabric(fi_fabric_attr* attributes, fid_fabric** result, void* context);

}  // namespace sluice::ofi
