sluice_layer(endpoint SOURCES endpoint.cpp greeting.cpp progress_lock.cpp progress_loop.cpp progress_thread.cpp
             USES core host shm LINKS Threads::Threads)
set_property(SOURCE greeting.cpp PROPERTY COMPILE_DEFINITIONS SLUICE_VERSION="${PROJECT_VERSION}")
