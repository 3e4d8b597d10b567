#include "tests/mpi/scenarios/support/random.h"

#include "tests/mpi/programs/check.h"

// SplitMix64.
uint64_t draw_seed(Random* random) {
  uint64_t word = random->state += 0x9e3779b97f4a7c15;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

Random branch(Random* random) { return (Random){draw_seed(random)}; }

int below(Random* random, int limit) { return (int)(draw_seed(random) % (uint64_t)limit); }

int between(Random* random, int least, int most) { return least + below(random, most - least + 1); }

bool one_in(Random* random, int cases) { return below(random, cases) == 0; }

// From docs/design/protocol.md and docs/design/architecture.md.
static const int kLimits[] = {
    548 - 56,         // the payload of the smallest frame
    1472 - 56,        // of an Ethernet frame
    2 * (1472 - 56),  // of two
    4 * kKiB,         // an atomic operation, and a fragment of btl/ofi
    8 * kKiB,         // the least grant
    8972 - 56,        // the payload of a jumbo frame
    16 * kKiB,        // an eager message, a one-sided piece, an entry of a ring
    24 * kKiB - 128,  // the first credit
    32 * kKiB,        // the least that a rank of the same host reads in place
    64 * kKiB,        // a send that completes without its receive
};
static const int kLargeLimits[] = {
    256 * kKiB,  // a ring
    512 * kKiB,  // unanswered one-sided pieces
    kMiB,        // outstanding grants, and the most credit
};

static int draw_any_size(Random* random) {
  enum { kHeaders = 96 };  // covers what the layers above add to a message
  const int kind = below(random, 100);
  if (kind < 5) return 0;
  if (kind < 40) return between(random, 1, 200);
  if (kind < 49) return below(random, 70 * kKiB);
  if (kind < 50) return below(random, kLargestSize);
  const int limit =
      kind < 97 ? kLimits[below(random, LENGTH(kLimits))] : kLargeLimits[below(random, LENGTH(kLargeLimits))];
  return one_in(random, 2) ? limit + between(random, -1, 1) : limit + between(random, -kHeaders, 8);
}

int draw_size(Random* random, int most) {
  for (;;) {
    const int size = draw_any_size(random);
    if (size <= most) return size;
  }
}
