find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
sluice_layer(replay SOURCES digest.cpp pcap_pipe.cpp listing.cpp receiver.cpp replay.cpp
             USES pcap core LINKS OpenSSL::Crypto)
