#include "pcap/report/page.hpp"

#include "base/format.hpp"

namespace sluice::pcap {
namespace {

constexpr std::string_view kHead = R"(<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

constexpr std::string_view kCommonStyle = R"(
:root{color-scheme:light dark;--soft:color-mix(in srgb,CanvasText 68%,Canvas);--rule:#8884}
body{font:15px/1.45 system-ui,sans-serif;max-width:1240px;margin:0 auto;padding:16px 24px}
h1{font-size:22px;margin:0 0 4px;overflow-wrap:anywhere}h2{font-size:16px;margin:20px 0 6px}
p{margin:0;color:var(--soft);overflow-wrap:anywhere}
.wide{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums;font-size:13px}
th,td{padding:3px 6px;text-align:right;white-space:nowrap;border-bottom:1px solid var(--rule)}
tr>:first-child{text-align:left;padding-left:0}
.beside{display:flex;flex-wrap:wrap;gap:0 40px}.beside>div{max-width:100%}
svg text{font-size:11px;fill:var(--soft)}.grid{stroke:var(--rule)})";

}  // namespace

std::string page_head(std::string_view title, std::string_view more_style) {
  return fmt::format("{}{}<title>{}</title><style>{}{}</style>\n", kPageStart, kHead, escaped(title),
                     kCommonStyle, more_style);
}

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return html;
}

}  // namespace sluice::pcap
