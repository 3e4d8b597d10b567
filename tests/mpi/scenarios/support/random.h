// Seeded draws. Ranks that start from one seed and draw alike agree on a plan without a message.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t state;
} Random;

uint64_t draw_seed(Random* random);

// A stream of its own, for draws that only some ranks make.
Random branch(Random* random);

int below(Random* random, int limit);
int between(Random* random, int least, int most);
bool one_in(Random* random, int cases);

// A size in bytes: small, or round one of the limits at which a message takes another way.
int draw_size(Random* random, int most);

enum { kLargestSize = 3 << 19 };
