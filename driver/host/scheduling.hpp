#pragma once

namespace sluice {

// Has the calling thread's sleeps end on time, and lets it go before a thread that computes when they do.
// It needs no privilege, and keeps the thread's priority.
void wake_promptly();

}  // namespace sluice
