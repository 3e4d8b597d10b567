pkg_check_modules(LIBPCAP REQUIRED IMPORTED_TARGET libpcap)
sluice_layer(pcap
  SOURCES capture.cpp console_dump.cpp keylog.cpp layers.cpp pcapng.cpp socket.cpp
  USES net security LINKS PkgConfig::LIBPCAP)
