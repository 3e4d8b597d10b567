#pragma once

#include <filesystem>

#include "base/ip/locator.hpp"
#include "driver/host/interfaces.hpp"

// Which of a host's interfaces could be the cluster's network, and how good each is.
namespace sluice {

// Fills in what takes longer to find out: its speed, and its NUMA node.
void examine_link(Interface& interface);

// Of the device with that folder in /sys, or -1.
int numa_node_of(const std::filesystem::path& device);
// Whether that is a node, and not the one on which this thread runs.
bool is_other_numa_node(int node);

// For datagrams of the IP version of its address. It has no port.
Locator locator_of(const Interface& interface);

// The addresses to offer if the user has named none, with the best first: those that may lead to another
// host, or else loopback. `examine` is called for each that has a rival. Throws Error if there is none.
std::vector<Interface> interfaces_to_offer(std::span<const Interface> interfaces,
                                           void (*examine)(Interface&) = examine_link);

}  // namespace sluice
