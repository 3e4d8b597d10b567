#include "stack/nic/listener.hpp"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::nic {
namespace {

constexpr int kEventsPerPoll = 32;
// Enough to get through a full queue soon, so that one who connects without end keeps nobody else out.
constexpr int kAcceptsPerPoll = 256;
constexpr int kPassRights = 83;  // SO_PASSRIGHTS, since Linux 6.16

// A client holds its socket, and perhaps another that keeps its port from the kernel.
size_t clients_that_fit() {
  constexpr rlim_t kOwnFiles = 256;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return (files.rlim_max - std::min(kOwnFiles, files.rlim_max / 2)) / 2;
}

void refuse(const Descriptor& socket, std::string_view reason) {
  Reply reply;
  reply.set_text(reason);
  send_message(socket, bytes_of(reply));
}

}  // namespace

Descriptor listen_for_clients() {
  Descriptor listener = listen_on_name(kSocketName);
  if (!listener) {
    throw Error(
        "another `sluice nic` runs in this network namespace; stop it first (\"ss -xap src @{}\" shows it)",
        kSocketName);
  }
  // Closing a descriptor that a client has sent could block, so take none.
  const int off = 0;
  setsockopt(listener.get(), SOL_SOCKET, kPassRights, &off, sizeof off);
  return listener;
}

Listener::Listener(Descriptor listener, const Policy& policy, std::deque<Rail>& rails, std::string driver)
    : listener_(std::move(listener)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      policy_(policy),
      rails_(rails),
      driver_(std::move(driver)),
      max_clients_(clients_that_fit()) {
  if (!events_) throw Error("cannot watch for clients: {}; check \"ulimit -n\"", error_text());
}

bool Listener::watch(const Descriptor& socket) const {
  epoll_event event{.events = EPOLLIN, .data = {.fd = socket.get()}};
  return epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &event) == 0;
}

void Listener::poll(Time now) {
  now_ = now;
  for (Rail& rail : rails_) rail.ports.expire(now);
  std::array<epoll_event, kEventsPerPoll> ready{};
  const int count = epoll_wait(events_.get(), ready.data(), kEventsPerPoll, 0);
  for (int i = 0; i < count; ++i) read_request(clients_.at(ready[i].data.fd));
  for (int i = 0; i < kAcceptsPerPoll; ++i) {
    Descriptor socket = accept_from(listener_);
    if (!socket) break;
    accept_client(std::move(socket));
  }
}

// A client counts from here on, so that sockets which never ask use up only their own user's share.
void Listener::accept_client(Descriptor socket) {
  const uid_t user = peer_credentials(socket).uid;
  try {
    check_room(user);
    if (!watch(socket)) throw Error("it cannot watch another socket: {}; run fewer ranks", error_text());
  } catch (const Error& error) {
    return refuse(socket, error.what());
  }
  ++clients_of_[user];
  const int fd = socket.get();
  clients_.emplace(fd, Client{std::move(socket), user});
}

void Listener::check_room(uid_t user) const {
  if (const auto found = clients_of_.find(user);
      found != clients_of_.end() && found->second >= policy_.user_share() * rails_.size()) {
    throw Error("user {} has {} clients already; run fewer ranks, or raise the daemon's --clients-per-user",
                user, found->second / rails_.size());
  }
  size_t count = clients_.size();
  for (const Rail& rail : rails_) count += rail.ports.kept();
  if (count >= max_clients_) {
    throw Error("it has {} present or recent clients; run fewer ranks, or raise the daemon's \"ulimit -n\"",
                count);
  }
}

// Whatever is not a first request, the end of the file included, ends the connection.
void Listener::read_request(Client& client) {
  if (client.port != 0) return detach(client);
  Request request;
  const ssize_t size = recv(client.socket.get(), &request, sizeof request, MSG_TRUNC);
  try {
    if (size != static_cast<ssize_t>(sizeof request) || request.version != kVersion) {
      throw Error("its request is not of version {}; run both from one release of Sluice", kVersion);
    }
    attach(client, request);
  } catch (const Error& error) {
    refuse(client.socket, error.what());
    detach(client);
  }
}

void Listener::attach(Client& client, const Request& request) {
  const TrafficClass traffic_class = policy_.class_for(request);
  const std::optional<PortRange> ports = policy_.ports_for(request);
  if (request.rail >= rails_.size()) throw Error("it has no rail {}; start the rank again", request.rail);
  Rail& rail = rails_[request.rail];
  const size_t size = rail.packet_switch.layout().size();
  const Descriptor memory = make_shared_memory("sluice-nic", size);
  std::byte* region = client.region.emplace(memory, size).bytes().data();
  const size_t most_kept =
      policy_.user_share() - (clients_of_[client.user] + rails_.size() - 1) / rails_.size();
  client.port = rail.ports.take(client.user, ports, most_kept, request.preferred_port);
  client.rail = &rail;
  const DeviceInfo& info = rail.packet_switch.info();
  std::vector<uint16_t> more_ports = info.more_ports;
  std::erase_if(more_ports, [&](uint16_t port) { return !is_within(port, ports); });
  rail.packet_switch.attach(client.port, region, traffic_class, client.user, more_ports);

  Reply reply{.locator = info.locator(),
              .numa_node = info.numa_node,
              .rails = static_cast<uint8_t>(rails_.size()),
              .accepts_gso = info.accepts_gso};
  reply.locator.socket.port = client.port;
  std::ranges::copy(more_ports, reply.more_ports.begin());
  reply.set_text(driver_);
  if (!send_message(client.socket, bytes_of(reply), memory)) {
    throw Error("it cannot pass the rings: {}; raise the daemon's \"ulimit -n\"", error_text());
  }
}

void Listener::detach(Client& client) {
  if (client.port != 0) {
    client.rail->packet_switch.detach(client.port);
    client.rail->ports.give_back(client.user, client.port, now_);
  }
  if (client.region) {
    // The pages are charged to the daemon, and would last for as long as the client kept its descriptor.
    const MutableBytes pages = client.region->bytes();
    madvise(pages.data(), pages.size(), MADV_REMOVE);
  }
  if (--clients_of_[client.user] == 0) clients_of_.erase(client.user);
  const int fd = client.socket.get();
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, fd, nullptr);
  clients_.erase(fd);
}

}  // namespace sluice::nic
