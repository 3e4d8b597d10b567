#pragma once

#include <atomic>
#include <new>
#include <vector>

#include "mpi_adapter/libfabric/completion/doorbell.hpp"
#include "mpi_adapter/libfabric/completion/progress.hpp"
#include "mpi_adapter/libfabric/domain.hpp"

namespace sluice::ofi {

// Results in the order they came about, successes and errors alike. Reading it drives its endpoints.
class CompletionQueue : public fid_cq, public Closable {
 public:
  using Handle = fid_cq;

  struct Entry {
    fi_cq_tagged_entry result;  // the shorter formats are prefixes of this one
    size_t excess = 0;          // of a truncated message
    int error = 0;
    fi_addr_t source = FI_ADDR_NOTAVAIL;
  };

  CompletionQueue(Domain& domain, size_t entry_size, fi_wait_obj wait_object, void* context);

  Domain& domain() const { return domain_; }
  const Doorbell& doorbell() const { return doorbell_; }

  // Hold the domain's lock for these three.
  DrivenEndpoints& endpoints() { return endpoints_; }
  void push(const Entry& entry) {
    emplace([&] { return entry; });
  }
  // Builds the entry in its place: to copy one that has just been written stalls the processor.
  template <class Make>
  void emplace(Make make) {
    if (tail_ - head_ > mask_) [[unlikely]] {
      grow();
    }
    new (&ring_[tail_++ & mask_]) Entry(make());
    just_emptied_.store(false, std::memory_order_relaxed);
    if (sleeping_) [[unlikely]] {
      wake();
    }
  }

  // Under the lock too. Does nothing if no entry has that context.
  void move_to_front(const void* context);

  // `sources` may be null.
  ssize_t read(std::byte* results, size_t count, fi_addr_t* sources);
  ssize_t wait_and_read(std::byte* results, size_t count, fi_addr_t* sources, int timeout_ms);
  // Ends a wait, or else the next one.
  void signal();
  // False if there is something to read. Otherwise the next entry rings the doorbell: a progress thread
  // pushes it.
  bool prepare_to_sleep();
  ssize_t read_error(fi_cq_err_entry& result);

 private:
  static constexpr size_t kFirstCapacity = 256;

  bool empty() const { return head_ == tail_; }
  const Entry& front() const { return ring_[head_ & mask_]; }
  [[gnu::cold, gnu::noinline]] void grow();
  [[gnu::cold, gnu::noinline]] void wake();
  ssize_t take(std::byte* results, size_t count, fi_addr_t* sources);

  Domain& domain_;
  Use domain_use_{domain_};
  size_t entry_size_;
  std::vector<Entry> ring_{kFirstCapacity};
  size_t mask_ = kFirstCapacity - 1;
  size_t head_ = 0;
  size_t tail_ = 0;
  std::atomic<bool> just_emptied_ = false;
  std::atomic<bool> signalled_ = false;
  bool sleeping_ = false;
  Doorbell doorbell_;
  DrivenEndpoints endpoints_;
};

int open_completion_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** result, void* context);

}  // namespace sluice::ofi
