find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
sluice_layer(endpoint
  SOURCES datagram_driver.cpp endpoint.cpp fast_clock.cpp keeper.cpp key_file.cpp key_log.cpp own_file.cpp
          process_watch.cpp progress_lock.cpp progress_loop.cpp random.cpp settings.cpp
          stats_file.cpp stats_socket.cpp
  USES core local net driver
  LINKS nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)
