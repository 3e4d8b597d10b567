pkg_check_modules(LIBPCAP REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET zlib libzstd liblz4)
sluice_layer(pcap
  SOURCES analysis.cpp capture.cpp compression.cpp console_dump.cpp decoder.cpp fields.cpp filter.cpp flow.cpp
          folder.cpp frame_views.cpp html_report.cpp keylog.cpp layers.cpp pcapng.cpp plot.cpp socket.cpp
          statistics.cpp symptoms.cpp tag_checker.cpp text_report.cpp tunnels.cpp usnic.cpp wording.cpp
  USES net security LINKS PkgConfig::LIBPCAP PkgConfig::CODECS)
add_subdirectory(replay)

# With the prefix ~/.local, this is where Wireshark looks by itself.
install(FILES sluice.lua DESTINATION lib/wireshark/plugins)
