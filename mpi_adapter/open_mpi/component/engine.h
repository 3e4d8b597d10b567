// The C interface through which the component reaches the process's one endpoint. Open MPI's headers do not
// compile as C++, and this way a site needs only its mpicc to build the component.
//
// Any thread may call these. A failure of the endpoint itself prints its cause, and gives kSluiceFailed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// A component is used only with the engine of its own release.
const char* sluice_version(void);

// An endpoint's address and its host's name, followed by its sockets if the address has no room for them.
struct SluiceAddress {
  size_t size;
  unsigned char bytes[320];
};
#define SLUICE_ANY_PEER UINT32_MAX

enum SluiceStatus {
  kSluiceOk,
  kSluiceAgain,  // no room for an inject, or no message for a probe
  kSluiceTruncated,
  kSluicePeerLost,
  kSluicePeerClosed,
  kSluiceRefused,
  kSluiceFailed,
};

struct SluiceMessage {
  uint64_t tag;
  uint64_t data;
  uint64_t size;  // as sent
  uint32_t peer;
};

struct SluiceSelector {
  uint64_t tag;
  uint64_t ignore;
  uint32_t peer;
};

struct SluiceCompletion;

// Part of the caller's record of an operation. An operation that starts with kSluiceOk gets one call of
// `finish`, from within a later call of this interface and with no lock held.
struct SluiceOperation {
  void (*finish)(const struct SluiceCompletion* completion);
};

struct SluiceCompletion {
  struct SluiceOperation* operation;
  enum SluiceStatus status;
  struct SluiceMessage message;  // of a receive
};

// Opens the endpoint that the environment describes. `on_loss` is called from sluice_progress().
enum SluiceStatus sluice_open(struct SluiceAddress* address, void (*on_loss)(void));
void sluice_close(void);
bool sluice_is_open(void);

// Polls if nothing has completed, and finishes operations in the order of their completion. Returns how many.
int sluice_progress(void);

// Peers are known by a name of the caller's. An unknown one gives SLUICE_ANY_PEER.
uint32_t sluice_find_peer(uint64_t name);
enum SluiceStatus sluice_add_peer(uint64_t name, const unsigned char* address, size_t size, uint32_t* peer);
void sluice_forget_peer(uint64_t name);
bool sluice_is_lost(uint32_t peer);

// The payload is free on return. Gives kSluiceAgain if the message is too long for that, or finds no room.
enum SluiceStatus sluice_inject(const struct SluiceMessage* message, const void* payload);
enum SluiceStatus sluice_send(const struct SluiceMessage* message, const void* payload, bool synchronous,
                              struct SluiceOperation* operation);

// Both finish the operation before they return if its message was there, and nothing else had completed.
enum SluiceStatus sluice_receive(const struct SluiceSelector* selector, void* buffer, size_t size,
                                 struct SluiceOperation* operation);
enum SluiceStatus sluice_receive_claimed(void* buffer, size_t size, struct SluiceOperation* claim);

// With a `claim`, the message is set aside for sluice_receive_claimed().
enum SluiceStatus sluice_probe(const struct SluiceSelector* selector, struct SluiceMessage* found,
                               struct SluiceOperation* claim);
// True if the receive had not matched. It then gets no call of `finish`.
bool sluice_cancel(struct SluiceOperation* receive);
// Drops the unreceived messages that the selector takes.
void sluice_discard(const struct SluiceSelector* selector);
// Finishes, with kSluicePeerLost, the receives from any peer whose tags the selector takes.
void sluice_fail_wildcards(const struct SluiceSelector* selector);

// Scratch memory from a pool. Null if there is none.
void* sluice_acquire_buffer(size_t size);
void sluice_release_buffer(void* buffer, size_t size);

enum SluiceAccessKind { kSluicePut, kSluiceGet, kSluiceAdd, kSluiceSwap, kSluiceCompareAndSwap };

// An atomic access is to one unsigned integer of 4 or 8 bytes. All buffers must last until it finishes.
struct SluiceAccess {
  enum SluiceAccessKind kind;
  uint32_t peer;
  uint64_t key;
  uint64_t address;
  size_t size;
  const void* source;   // null for a get
  const void* compare;  // null unless it compares
  void* result;         // null unless it fetches
};

// Lets peers that are given `key` reach this memory by its own addresses.
enum SluiceStatus sluice_expose(void* memory, size_t size, uint64_t* key);
void sluice_withdraw(uint64_t key);
enum SluiceStatus sluice_access(const struct SluiceAccess* access, struct SluiceOperation* operation);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
