#include "mpi_adapter/libfabric/completion/counter.hpp"

namespace sluice::ofi {
namespace {

Counter& self(fid_cntr* handle) { return static_cast<Counter&>(*handle); }

constinit fi_ops_cntr operations{
    .size = sizeof(fi_ops_cntr),
    .read = [](fid_cntr* handle) { return self(handle).read().successes; },
    .readerr = [](fid_cntr* handle) { return self(handle).read_errors(); },
    .add = [](fid_cntr* handle, uint64_t value) { return self(handle).add(value, 0); },
    .set = [](fid_cntr* handle, uint64_t value) { return self(handle).set(value); },
    .wait = [](fid_cntr* handle, uint64_t value, int timeout) { return self(handle).wait(value, timeout); },
    .adderr = [](fid_cntr* handle, uint64_t value) { return self(handle).add(0, value); },
    .seterr = [](fid_cntr* handle, uint64_t value) { return self(handle).set_errors(value); }};

}  // namespace

Counter::Counter(Domain& domain, void* context)
    : fid_cntr{.fid = {FI_CLASS_CNTR, context, &close_only<Counter>}, .ops = &operations}, domain_(domain) {}

Counter::Values Counter::read() {
  std::unique_lock hold(domain_.lock());
  const Values before = values_;
  const int failure = guarded([&] {
    endpoints_.poll();
    return 0;
  });
  if (failure != 0) values_.errors++;  // this call has no other way to tell
  const Values after = values_;
  if (after == before) endpoints_.yield_if_idle(hold);
  return after;
}

uint64_t Counter::read_errors() {
  read();
  const std::lock_guard hold(domain_.lock());
  return errors_read_ = values_.errors;
}

int Counter::add(uint64_t successes, uint64_t errors) {
  const std::lock_guard hold(domain_.lock());
  values_.successes += successes;
  values_.errors += errors;
  return 0;
}

int Counter::set(uint64_t successes) {
  const std::lock_guard hold(domain_.lock());
  values_.successes = successes;
  return 0;
}

int Counter::set_errors(uint64_t errors) {
  const std::lock_guard hold(domain_.lock());
  values_.errors = errors;
  errors_read_ = 0;
  return 0;
}

// Any error that has not been read ends the wait, also an earlier one: MPICH would wait for ever otherwise.
int Counter::wait(uint64_t threshold, int timeout_ms) {
  const int result = retry_for(timeout_ms, [&] {
    if (read().successes >= threshold) return 0;
    const std::lock_guard hold(domain_.lock());
    return values_.errors != errors_read_ ? -FI_EAVAIL : -FI_EAGAIN;
  });
  return result == -FI_EAGAIN ? -FI_ETIMEDOUT : result;
}

int open_counter(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** result, void* context) {
  if (attributes->events != FI_CNTR_EVENTS_COMP || !can_wait_by(attributes->wait_obj)) return -FI_ENOSYS;
  if (attributes->flags != 0) return -FI_EBADFLAGS;
  return guarded([&] {
    *result = new Counter(static_cast<Domain&>(*domain), context);
    return 0;
  });
}

}  // namespace sluice::ofi
