#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <sluice/sluice.hpp>
#include <thread>

// Swaps addresses among `size` processes through a new folder that all can see. Gives their ids by rank.
inline std::vector<sluice::PeerId> meet(sluice::Node& node, const std::string& folder, int rank, int size) {
  const auto file_of = [&](int owner) { return folder + "/" + std::to_string(owner); };
  mkdir(folder.c_str(), 0700);  // an address is a credential
  sluice::NodeAddress address = node.address();
  char* const bytes = reinterpret_cast<char*>(address.data());
  if (std::filesystem::exists(file_of(rank)) ||
      !std::ofstream(file_of(rank)).write(bytes, address.size()).flush()) {
    throw std::runtime_error("cannot create " + file_of(rank) + "; name a new folder for each run");
  }

  std::vector<sluice::PeerId> peers;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (int other = 0; other < size; other++) {
    while (!std::ifstream(file_of(other)).read(bytes, address.size())) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw std::runtime_error("rank " + std::to_string(other) + " did not come; start every rank");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    peers.push_back(node.add_peer(address));
  }
  return peers;
}
