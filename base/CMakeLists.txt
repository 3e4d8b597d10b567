sluice_layer(base SOURCES file_size_limit.cpp ip/ip_address.cpp ip/socket_address.cpp launchers.cpp text.cpp)
target_link_libraries(sluice_base PUBLIC fmt::fmt)
