sluice_layer(base SOURCES file_size_limit.cpp ip_address.cpp socket_address.cpp text.cpp)
target_link_libraries(sluice_base PUBLIC fmt::fmt)
