sluice_layer(base SOURCES socket_address.cpp text.cpp)
target_link_libraries(sluice_base PUBLIC fmt::fmt)
