sluice_layer(shm SOURCES shm_link.cpp shm_transport.cpp USES core driver)
