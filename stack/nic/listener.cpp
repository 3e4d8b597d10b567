#include "stack/nic/listener.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::nic {
namespace {

constexpr int kEventsPerPoll = 32;
// Enough to get through a full queue soon, so that one who connects without end keeps nobody else out.
constexpr int kAcceptsPerPoll = 256;
constexpr Duration kWaitWhileClosing = 5ms;

// A client holds its socket, and its port's token.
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

// A killed daemon leaves its file behind.
Descriptor listen_on_file(const std::string& file) {
  std::error_code missing;
  if (std::filesystem::is_socket(file, missing) && !connect_to_name(file) && errno == ECONNREFUSED)
    unlink(file.c_str());
  Descriptor listener = listen_on_name(file);
  if (!listener) throw Error("{} is in use, or is no socket; give --socket another file", in_quotes(file));
  chmod(file.c_str(), 0666);
  return listener;
}

}  // namespace

std::vector<Descriptor> listen_for_clients(const std::string& file) {
  std::vector<Descriptor> listeners;
  if (!listeners.emplace_back(listen_on_name(kSocketName))) {
    throw Error(
        "another `sluice nic` runs in this network namespace; stop it first (\"ss -xap src @{}\" shows it)",
        kSocketName);
  }
  if (!file.empty()) listeners.push_back(listen_on_file(file));
  return listeners;
}

Listener::Listener(std::vector<Descriptor> listeners, const Policy& policy,
                   std::span<const std::unique_ptr<Device>> devices, std::deque<Worker>& workers,
                   std::string driver)
    : listeners_(std::move(listeners)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      policy_(policy),
      workers_(workers),
      driver_(std::move(driver)),
      max_clients_(clients_that_fit()) {
  for (const Descriptor& listener : listeners_) {
    if (!watch(listener, EPOLL_CTL_ADD, EPOLLIN))
      throw Error("cannot watch for clients: {}; check \"ulimit -n\"", error_text());
  }
  for (const auto& device : devices) {
    rails_.push_back({net::datagram_info(device->info()), PortLeases(dynamic_cast<EthernetDevice&>(*device)),
                      std::vector<unsigned>(workers.size())});
  }
}

// The workers must not outlive the rings.
Listener::~Listener() {
  for (Worker& worker : workers_) worker.stop();
  for (Descriptor& listener : listeners_) closer_.close(std::move(listener));
  for (auto& [fd, client] : clients_) closer_.close(std::move(client.socket));
}

bool Listener::watch(const Descriptor& socket, int change, uint32_t events) const {
  epoll_event event{.events = events, .data = {.fd = socket.get()}};
  return epoll_ctl(events_.get(), change, socket.get(), &event) == 0;
}

void Listener::wait(Duration longest) const {
  pollfd any{.fd = events_.get(), .events = POLLIN};
  ::poll(&any, 1, static_cast<int>((closer_.is_busy() ? kWaitWhileClosing : longest) / 1ms));
}

void Listener::poll(Time now) {
  now_ = now;
  closer_.poll();
  for (Rail& rail : rails_) rail.ports.expire(now);
  std::array<epoll_event, kEventsPerPoll> ready{};
  const int count = epoll_wait(events_.get(), ready.data(), kEventsPerPoll, 0);
  for (int i = 0; i < count; ++i) {
    if (const auto found = clients_.find(ready[i].data.fd); found != clients_.end())
      read_request(found->second);
  }
  for (const Descriptor& listener : listeners_) {
    for (int i = 0; i < kAcceptsPerPoll; ++i) {
      Descriptor socket = accept_from(listener);
      if (!socket) break;
      accept_client(std::move(socket));
    }
  }
}

// A client counts from here on, so that sockets which never ask use up only their own user's share.
void Listener::accept_client(Descriptor socket) {
  const uid_t user = peer_credentials(socket).uid;
  send_message(socket, bytes_of(kVersion), {}, user);
  try {
    check_room(user);
    if (!watch(socket, EPOLL_CTL_ADD, EPOLLIN))
      throw Error("it cannot watch another socket: {}; run fewer ranks", error_text());
  } catch (const Error& error) {
    refuse(socket, error.what());
    return closer_.close(std::move(socket));
  }
  ++clients_of_[user];
  const int fd = socket.get();
  clients_.emplace(fd, Client{std::move(socket), user});
}

void Listener::check_room(uid_t user) const {
  const auto found = clients_of_.find(user);
  const size_t own = (found == clients_of_.end() ? 0 : found->second) + closer_.count_of(user);
  if (own >= policy_.user_share() * rails_.size()) {
    throw Error("user {} has {} clients already; run fewer ranks, or raise the daemon's --clients-per-user",
                user, own / rails_.size());
  }
  size_t count = clients_.size();
  for (const Rail& rail : rails_) count += rail.ports.kept();
  if (count >= max_clients_) {
    throw Error("it has {} present or recent clients; run fewer ranks, or raise the daemon's \"ulimit -n\"",
                count);
  }
}

// The request stays in the socket, with whatever descriptors it has, until the Closer gets both. So from
// then on only the socket's end is watched for.
void Listener::read_request(Client& client) {
  if (client.port != 0) return detach(client);
  Request request;
  std::optional<UnixMessage> message =
      receive_message(client.socket, std::as_writable_bytes(std::span(&request, 1)), Receiving::kPeek);
  if (!message) return;
  const uid_t user = client.user;
  try {
    if (message->size != sizeof request || request.version != kVersion) {
      throw Error("its request is not of version {}; run both from one release of Sluice", kVersion);
    }
    attach(client, request, message->attached);
    watch(client.socket, EPOLL_CTL_MOD, EPOLLRDHUP);
  } catch (const Error& error) {
    refuse(client.socket, error.what());
    detach(client);
  }
  if (message->attached) closer_.close(std::move(message->attached), user);
}

void Listener::attach(Client& client, const Request& request, Descriptor& token) {
  const TrafficClass traffic_class = policy_.class_for(request);
  const std::optional<PortRange> ports = policy_.ports_for(request);
  if (request.rail >= rails_.size())
    throw Error("it has no rail {}; start it with the rails that it had", request.rail);
  Rail& rail = rails_[request.rail];
  const size_t size = Layout(rail.info.max_packet, rail.info.queues).size();
  const Descriptor memory = make_shared_memory("sluice-nic", size);
  std::byte* region = client.region.emplace(memory, size).bytes().data();
  const size_t most_kept =
      policy_.user_share() - (clients_of_[client.user] + rails_.size() - 1) / rails_.size();
  client.port = token ? rail.ports.take_again(client.user, token, most_kept)
                      : rail.ports.take(client.user, ports, most_kept, request.preferred_port);
  client.rail = request.rail;
  client.home = std::ranges::min_element(rail.clients_of_worker) - rail.clients_of_worker.begin();
  rail.clients_of_worker[client.home]++;
  std::vector<uint16_t> more_ports = rail.info.more_ports;
  std::erase_if(more_ports, [&](uint16_t port) { return !is_within(port, ports); });
  for (size_t i = 0; i < workers_.size(); i++) {
    workers_[i].pause_for([&](std::deque<Switch>& switches, auto&) {
      switches[client.rail].attach(client.port, region, traffic_class, client.user, more_ports,
                                   i == client.home);
    });
  }

  Reply reply{.locator = rail.info.locator(),
              .numa_node = static_cast<int16_t>(rail.info.numa_node),
              .cores = rail.info.queues,
              .rails = static_cast<uint8_t>(rails_.size()),
              .accepts_gso = rail.info.accepts_gso};
  reply.locator.socket.port = client.port;
  std::ranges::copy(more_ports, reply.more_ports.begin());
  reply.set_text(driver_);
  if (!send_message(client.socket, bytes_of(reply), memory) ||
      !send_message(client.socket, bytes_of(std::byte{}), rail.ports.token(client.port))) {
    throw Error("it cannot pass the rings: {}; raise the daemon's \"ulimit -n\"", error_text());
  }
}

void Listener::detach(Client& client) {
  if (client.port != 0) {
    for (Worker& worker : workers_)
      worker.pause_for(
          [&](std::deque<Switch>& switches, auto&) { switches[client.rail].detach(client.port); });
    rails_[client.rail].clients_of_worker[client.home]--;
    rails_[client.rail].ports.give_back(client.user, client.port, now_);
  }
  if (client.region) closer_.free(std::move(*client.region), client.user);
  if (--clients_of_[client.user] == 0) clients_of_.erase(client.user);
  const int fd = client.socket.get();
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, fd, nullptr);
  closer_.close(std::move(client.socket));
  clients_.erase(fd);
}

}  // namespace sluice::nic
