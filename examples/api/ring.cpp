// Each process greets the next one in a ring.
//
//   for rank in 0 1 2; do ./ring /tmp/ring.$$ $rank 3 & done; wait
#include <iostream>

#include "meet.hpp"

int main(int count, char** words) try {
  if (count != 4) throw std::runtime_error("usage: ring FOLDER RANK SIZE");
  const int rank = std::stoi(words[2]);
  const int size = std::stoi(words[3]);
  sluice::Node node;
  const std::vector<sluice::PeerId> peers = meet(node, words[1], rank, size);

  const std::string greeting = "hello from " + std::to_string(rank);
  const sluice::Status sent =
      node.send({.peer = peers.at((rank + 1) % size), .payload = std::as_bytes(std::span(greeting))});

  std::string heard(100, ' ');
  const sluice::Completion received = node.receive({.selector = {.peer = peers.at((rank + size - 1) % size)},
                                                    .buffer = std::as_writable_bytes(std::span(heard))});
  if (sent != sluice::Status::kOk || received.status != sluice::Status::kOk) {
    throw std::runtime_error("a neighbour is gone");
  }
  std::cout << rank << " heard: " << heard.substr(0, received.received.size()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
