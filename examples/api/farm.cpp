// Rank 0 has the other ranks square one number each, which takes them SECONDS. Kill a worker, and another
// takes over its number. A worker that is only busy is never given up, however short the timeout.
//
//   for rank in 0 1 2 3; do FI_SLUICE_PEER_TIMEOUT=1 ./farm /tmp/farm.$$ $rank 4 10 & done; wait
#include <algorithm>
#include <iostream>
#include <numeric>

#include "meet.hpp"

namespace {

using sluice::PeerId;
using sluice::Status;

sluice::MutableBytes bytes_of(int& number) { return std::as_writable_bytes(std::span(&number, 1)); }

// Ends when rank 0 does.
void work(sluice::Node& node, PeerId boss, std::chrono::duration<double> effort) {
  int number = 0;
  while (node.receive({.selector = {.peer = boss}, .buffer = bytes_of(number)}).status == Status::kOk) {
    std::cout << "squaring " << number << '\n' << std::flush;
    std::this_thread::sleep_for(effort);  // stands for work that never calls Sluice
    number *= number;
    node.send({.peer = boss, .payload = bytes_of(number)});
  }
}

void lead(sluice::Node& node, const std::vector<PeerId>& peers) {
  std::vector<PeerId> idle(peers.begin() + 1, peers.end());
  std::vector<int> open(idle.size());
  std::iota(open.begin(), open.end(), 1);
  std::map<PeerId, int> given;
  int sum = 0;
  while (!open.empty() || !given.empty()) {
    for (; !open.empty() && !idle.empty(); open.pop_back(), idle.pop_back()) {
      given[idle.back()] = open.back();
      node.send({.peer = idle.back(), .payload = bytes_of(open.back())});  // a loss shows below
    }
    if (given.empty()) throw std::runtime_error("no worker is left");

    int square = 0;
    const sluice::Completion answer = node.receive({.buffer = bytes_of(square)});
    if (answer.status == Status::kOk) {
      if (given.erase(answer.message.peer) == 0) continue;  // its sender has been given up since
      sum += square;
      idle.push_back(answer.message.peer);
      continue;
    }
    for (const PeerId lost : node.acknowledge_losses()) {
      std::cout << "lost rank " << std::ranges::find(peers, lost) - peers.begin() << '\n' << std::flush;
      std::erase(idle, lost);
      if (const auto task = given.extract(lost)) open.push_back(task.mapped());
    }
  }
  std::cout << "the sum is " << sum << '\n' << std::flush;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 5) throw std::runtime_error("usage: farm FOLDER RANK SIZE SECONDS");
  const int rank = std::stoi(words[2]);
  sluice::Node node;
  const std::vector<PeerId> peers = meet(node, words[1], rank, std::stoi(words[3]));
  const PeerId boss = peers.at(0);
  if (rank == 0) {
    lead(node, peers);
  } else {
    work(node, boss, std::chrono::duration<double>(std::stod(words[4])));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
