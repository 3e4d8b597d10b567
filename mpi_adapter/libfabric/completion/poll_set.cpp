#include "mpi_adapter/libfabric/completion/poll_set.hpp"

#include <map>

#include "mpi_adapter/libfabric/completion/completion_queue.hpp"
#include "mpi_adapter/libfabric/completion/counter.hpp"

namespace sluice::ofi {
namespace {

class Member {
 public:
  Member(fid* id, Closable& object) : id_(id), use_(object) {}

  bool has_news() {
    if (id_->fclass == FI_CLASS_CQ)
      return object_of<CompletionQueue>(id_).read(nullptr, 0, nullptr) != -FI_EAGAIN;
    const Counter::Values now = object_of<Counter>(id_).read();
    return std::exchange(seen_, now) != now;
  }

 private:
  fid* id_;
  Closable::Use use_;
  Counter::Values seen_;
};

struct PollSet : fid_poll, Closable {
  using Handle = fid_poll;
  explicit PollSet(Domain& domain);

  Use domain_use;
  std::mutex mutex;
  std::map<fid_t, Member> members;
};

int poll_members(fid_poll* handle, void** contexts, int room) {
  return guarded([&] {
    auto& set = static_cast<PollSet&>(*handle);
    const std::lock_guard hold(set.mutex);
    int found = 0;
    for (auto& [id, member] : set.members) {
      if (found < room && member.has_news()) contexts[found++] = id->context;
    }
    return found;
  });
}

int add_member(fid_poll* handle, fid* id, uint64_t /*flags*/) {
  if (id->fclass != FI_CLASS_CQ && id->fclass != FI_CLASS_CNTR) return -FI_EINVAL;
  return guarded([&] {
    auto& set = static_cast<PollSet&>(*handle);
    const std::lock_guard hold(set.mutex);
    if (id->fclass == FI_CLASS_CQ) {
      set.members.try_emplace(id, id, object_of<CompletionQueue>(id));
    } else {
      set.members.try_emplace(id, id, object_of<Counter>(id));
    }
    return 0;
  });
}

int remove_member(fid_poll* handle, fid* id, uint64_t /*flags*/) {
  auto& set = static_cast<PollSet&>(*handle);
  const std::lock_guard hold(set.mutex);
  return set.members.erase(id) == 1 ? 0 : -FI_EINVAL;
}

constinit fi_ops_poll operations{
    .size = sizeof(fi_ops_poll), .poll = poll_members, .poll_add = add_member, .poll_del = remove_member};

PollSet::PollSet(Domain& domain)
    : fid_poll{.fid = {FI_CLASS_POLL, nullptr, &close_only<PollSet>}, .ops = &operations},
      domain_use(domain) {}

}  // namespace

int open_poll_set(fid_domain* domain, fi_poll_attr* attributes, fid_poll** result) {
  if (attributes->flags != 0) return -FI_EBADFLAGS;
  return guarded([&] {
    *result = new PollSet(static_cast<Domain&>(*domain));
    return 0;
  });
}

}  // namespace sluice::ofi
