sluice_layer(stats SOURCES stats_file.cpp stats_socket.cpp USES core settings LINKS nlohmann_json::nlohmann_json)
