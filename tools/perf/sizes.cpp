#include "tools/perf/sizes.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/syntax.hpp"
#include "tools/perf/plan.hpp"

namespace sluice::tools::perf {
namespace {

constexpr size_t kMaxSizes = 256;

std::optional<int> shift_of(std::string_view unit) {
  if (unit.empty() || unit == "b") return 0;
  const size_t power = std::string_view("kmg").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return std::nullopt;
  return 10 * (power + 1);
}

uint64_t parse_size(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = syntax::number<uint64_t>(text.substr(0, digits));
  const auto shift = shift_of(lower_case(trimmed(text.substr(digits))));
  if (count && shift && *count <= kMaxWindowBytes >> *shift) return *count << *shift;
  throw Error("{} is not a size; give whole numbers from 0 to 1G, as in 0,8,1k or 0:4M", in_quotes(text));
}

}  // namespace

std::vector<uint64_t> parse_sizes(std::string_view text) {
  std::vector<uint64_t> sizes;
  for (const std::string_view item : syntax::split(text, ",")) {
    const auto [from, to] = syntax::cut(item, ':');
    const uint64_t first = parse_size(from);
    const uint64_t last = parse_size(to.value_or(from));
    if (first > last) throw Error("the sweep {0}:{1} runs backwards; write {1}:{0}", from, *to);
    for (uint64_t size = first; size < last; size = std::bit_ceil(size + 1)) sizes.push_back(size);
    sizes.push_back(last);
  }
  if (sizes.empty() || sizes.size() > kMaxSizes) {
    throw Error("that is {} sizes; give from 1 to {}", sizes.size(), kMaxSizes);
  }
  return sizes;
}

}  // namespace sluice::tools::perf
