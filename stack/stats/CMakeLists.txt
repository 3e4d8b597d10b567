sluice_layer(stats SOURCES launch.cpp reporter.cpp stats.cpp stats_file.cpp stats_saver.cpp stats_socket.cpp
             USES core settings LINKS nlohmann_json::nlohmann_json)
