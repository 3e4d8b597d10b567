// All that scenarios leave out for a library, because it fails on that library's own TCP transport too.
#pragma once

#include "tests/mpi/scenarios/steps/accesses.h"
#include "tests/mpi/scenarios/steps/exchange_plan.h"

#ifdef OPEN_MPI
enum { kOpenMpi = OMPI_MAJOR_VERSION, kRelease = OMPI_RELEASE_VERSION };
#else
enum { kOpenMpi = 0, kRelease = 0 };
#endif
enum { kMpich = kOpenMpi == 0 };

static inline bool has_threads(void) {
  int level = 0;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

// Open MPI's TCP buffers a message that fits in 64 KiB with its header.
enum { kLargestBufferedSend = 64 * kKiB - 100, kMostBufferedBytes = kMiB };

// MPICH's own shared memory, which it uses beside either, buffers far less.
static inline bool sending_first_is_left_out(void) { return kMpich && ranks_share_a_host(); }

// Open MPI before 5.0.11 sends old data when a buffered send above the eager limit is started again.
static inline bool restart_is_left_out(Mode mode, int size, bool to_itself) {
  const bool faulty = kOpenMpi == 4 || (kOpenMpi == 5 && kRelease < 11);
  return faulty && mode == kBuffered && size > (to_itself ? 900 : kLargestBufferedSend);
}

static inline bool message_is_left_out(const Message* message, int rounds) {
  // Open MPI writes past the buffer when it truncates a message from the rank itself.
  if (!kMpich && message->room < message->units && message->from == message->to) return true;
  // MPICH can hang when it truncates a message to nothing.
  if (kMpich && message->room == 0 && message->units > 0) return true;
  // Within a host, MPICH can fail to report that a receive from any source was truncated.
  const bool local = message->from == message->to || ranks_share_a_host();
  if (kMpich && local && message->any_source && message->room < message->units) return true;
  return rounds > 1 && message->send_call == kPersistent &&
         restart_is_left_out(message->mode, message->units * message->unit, message->from == message->to);
}

// MPICH takes a persistent request for inactive as soon as it is complete, and then refuses MPI_Cancel.
enum { kCancelsCompletePersistentRequests = !kMpich };

// MPICH gives a truncated receive the count 0, and may leave its buffer unwritten.
enum { kFillsTruncatedReceives = !kMpich };

// MPICH can crash in MPI_Mrecv into a derived type after MPI_Mprobe for any source.
enum { kUnpacksWildcardMatches = !kMpich };

// Calls for several requests do not report that a persistent one was truncated. With threads, Open MPI's
// MPI_Waitall hangs on any truncated one.
static inline bool needs_plain_wait(const Message* message) {
  return message->room < message->units &&
         (message->receive_call == kPersistent || (!kMpich && has_threads()));
}

// Open MPI looks for the error handler of a truncated receive in its communicator, even if that is gone.
static inline bool needs_its_communicator(const Message* message) {
  return !kMpich && message->room < message->units;
}

// If one rank gives a collective the count 0 and another a type without data, Open MPI hangs. MPICH hangs,
// or leaves an empty message for a later collective to take as its data. So all ranks give the count 0.
static inline Buffer empty_part_of_collective(void) { return plain_buffer(1, 0); }

// Open MPI leaks memory with every window.
enum { kWindowsLeak = !kMpich };

// Open MPI 5 leaks about 1.4 KiB with every communicator, and splits off more for hosts with several ranks.
static inline long leak_per_communicator(void) {
  if (kOpenMpi != 5) return 0;
  return ranks_share_a_host() ? 8 * kKiB : 2 * kKiB;
}

// Open MPI 5 flushes nothing in MPI_Win_flush_all or MPI_Win_flush_local_all after MPI_Win_lock.
enum { kFlushesAllUnderOneLock = kOpenMpi != 5 };

// Open MPI 4.1 hangs in MPI_Win_unlock after MPI_Win_lock with MPI_MODE_NOCHECK and a large put, and in
// MPI_Win_flush_local while it holds back operations for another target.
enum { kLocksOneTargetUnchecked = kOpenMpi != 4, kFlushesOneOfAllLocally = kOpenMpi != 4 };

// Open MPI 4.1 and MPICH release a lock with MPI_MODE_NOCHECK that they never took, and a later one then
// hangs.
enum { kMixesCheckedAndUncheckedLocks = kOpenMpi == 5 };

// Open MPI 4.1 has no windows under MPI_THREAD_MULTIPLE.
static inline bool windows_are_left_out(void) { return kOpenMpi == 4 && has_threads(); }

// Open MPI 4.1 does not wait for the result of an MPI_Get_accumulate that takes several
// messages.
static inline int largest_access(AccessKind kind) {
  if (kOpenMpi == 4 && kind == kGetAccumulate) return 1000;
  return kind <= kGet ? kLargestSize : 70 * kKiB;
}

// Open MPI 5 fails when a flush follows MPI_Rget_accumulate.
static inline bool request_is_left_out(AccessKind kind) { return kOpenMpi == 5 && kind == kGetAccumulate; }
