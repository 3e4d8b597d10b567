#pragma once

#include "mpi_adapter/libfabric/completion/progress.hpp"
#include "mpi_adapter/libfabric/domain.hpp"

namespace sluice::ofi {

// Counts finished operations, and failed ones apart. Reading it drives its endpoints.
class Counter : public fid_cntr, public Closable {
 public:
  using Handle = fid_cntr;
  struct Values {
    uint64_t successes = 0;
    uint64_t errors = 0;
    bool operator==(const Values&) const = default;
  };

  Counter(Domain& domain, void* context);

  Domain& domain() const { return domain_; }

  // Hold the domain's lock for these two.
  DrivenEndpoints& endpoints() { return endpoints_; }
  void count(Status status) { ++(status == Status::kOk ? values_.successes : values_.errors); }

  Values read();
  uint64_t read_errors();
  int add(uint64_t successes, uint64_t errors);
  int set(uint64_t successes);
  int set_errors(uint64_t errors);
  int wait(uint64_t threshold, int timeout_ms);

 private:
  Domain& domain_;
  Use domain_use_{domain_};
  DrivenEndpoints endpoints_;
  Values values_;
  uint64_t errors_read_ = 0;
};

int open_counter(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** result, void* context);

}  // namespace sluice::ofi
