#include "driver/conf/site_default.hpp"

#include "base/error.hpp"
#include "driver/conf/conf_file.hpp"
#include "driver/spec.hpp"

namespace sluice {

std::string find_site_driver(std::string_view conf) {
  std::string found;
  for_each_conf_line(kDriverConf, conf, [&](std::string_view line) {
    if (!found.empty()) throw Error("this is a second driver; keep one line, such as udp:eth0+eth1");
    if (parse_driver_spec(line).kind == DriverSpec::Kind::kMemif)
      throw Error("memif joins only two ranks; name another driver");
    found = line;
  });
  return found.empty() ? "auto" : found;
}

std::string with_site_default(const std::string& spec) {
  return parse_driver_spec(spec).kind == DriverSpec::Kind::kAuto
             ? find_site_driver(read_conf_file(kDriverConf))
             : spec;
}

}  // namespace sluice
