#include "mpi_adapter/libfabric/shared_stack.hpp"

#include "mpi_adapter/libfabric/endpoint.hpp"

namespace sluice::ofi {

bool SharedStack::is_free(Role role) const {
  return role != Role::kBoth && !(role == Role::kMessages ? messages_ : one_sided_).has_joined;
}

void SharedStack::join(Role role, Endpoint& endpoint) {
  if (role != Role::kOneSided) messages_ = {&endpoint, true};
  if (role != Role::kMessages) one_sided_ = {&endpoint, true};
}

void SharedStack::leave(const Endpoint& endpoint) {
  for (User* user : {&messages_, &one_sided_}) {
    if (user->endpoint == &endpoint) user->endpoint = nullptr;
  }
}

void SharedStack::on_sent(const Completion& completion) {
  if (messages_.endpoint != nullptr) messages_.endpoint->on_sent(completion);
}

void SharedStack::on_received(const Completion& completion) {
  if (messages_.endpoint != nullptr) messages_.endpoint->on_received(completion);
}

void SharedStack::on_accessed(const Completion& completion) {
  if (one_sided_.endpoint != nullptr) one_sided_.endpoint->on_accessed(completion);
}

void SharedStack::on_signalled(const Completion& completion) {
  if (one_sided_.endpoint != nullptr) one_sided_.endpoint->on_signalled(completion);
}

}  // namespace sluice::ofi
