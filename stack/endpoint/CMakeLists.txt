find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
sluice_layer(endpoint SOURCES endpoint.cpp fast_clock.cpp keeper.cpp progress_lock.cpp key_file.cpp key_log.cpp progress_loop.cpp settings.cpp stats_file.cpp
                              stats_socket.cpp
             USES core local net driver LINKS nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)
