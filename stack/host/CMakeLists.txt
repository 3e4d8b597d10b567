find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
sluice_layer(host SOURCES datagram_port.cpp guarded_copy.cpp key_log.cpp own_file.cpp process_monitor.cpp random.cpp
             USES net settings stats LINKS OpenSSL::Crypto)
