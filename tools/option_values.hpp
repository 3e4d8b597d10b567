#pragma once

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/syntax.hpp"
#include "tools/command.hpp"

namespace sluice::tools {

// Passes the option's value, if it was given. An Error from `use` gets the option's name in front.
template <class Use>
void with_option(const Arguments& arguments, const std::string& name, Use use) {
  const auto found = arguments.options.find(name);
  try {
    if (found != arguments.options.end()) use(trimmed(found->second));
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  }
}

template <class Number = unsigned>
Number parse_number(std::string_view text, std::type_identity_t<Number> least,
                    std::type_identity_t<Number> most) {
  const auto number = syntax::number<Number>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw Error("{} will not do; give a number from {} to {}", in_quotes(text), least, most);
}

}  // namespace sluice::tools
