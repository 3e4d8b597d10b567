sluice_layer(endpoint SOURCES endpoint.cpp fast_clock.cpp progress_lock.cpp progress_loop.cpp progress_thread.cpp
             USES core host shm LINKS Threads::Threads)
