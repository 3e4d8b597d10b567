#pragma once

// The stack trusts its caller, so a program's arguments are checked here first. All of these throw Error.

#include "sluice/sluice.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::api {

Settings checked_settings(const NodeSettings& given);

// Ids are dense, so those below `peers` are known.
void check_peer(PeerId peer, size_t peers);
void check(const Selector& selector, size_t peers);
void check(const Receive& receive, size_t peers);
void check(const Send& send, size_t peers);
void check(const Access& access, size_t peers);

}  // namespace sluice::api
