pkg_check_modules(LIBPCAP REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET zlib libzstd liblz4)
sluice_layer(pcap
  SOURCES read/capture.cpp read/compression.cpp read/console_dump.cpp read/filter.cpp read/folder.cpp read/keylog.cpp
            read/pcapng.cpp
          decode/decoder.cpp decode/fields.cpp decode/layers.cpp decode/socket.cpp decode/tag_checker.cpp
            decode/tunnels.cpp decode/usnic.cpp
          analyse/analysis.cpp analyse/flow.cpp analyse/statistics.cpp analyse/symptoms.cpp
          report/frame_views.cpp report/html_report.cpp report/page.cpp report/plot.cpp
            report/text_report.cpp report/wording.cpp
  USES net transport LINKS PkgConfig::LIBPCAP PkgConfig::CODECS)
add_subdirectory(replay)

# With the prefix ~/.local, this is where Wireshark looks by itself.
install(FILES sluice.lua DESTINATION lib/wireshark/plugins)
