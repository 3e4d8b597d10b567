#pragma once

// Up to version 10 the light header has fmt::format(), and compiles much faster.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif
